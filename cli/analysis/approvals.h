/* SPDX-License-Identifier: Apache-2.0 */
/* How the rows of `reviews` bear on each other, and on the other rows of their tags. */
#ifndef CITADEL_CLI_ANALYSIS_APPROVALS_H
#define CITADEL_CLI_ANALYSIS_APPROVALS_H

#include <jansson.h>

#include "cli/analysis/catalog.h"
#include "cli/util/list.h"

struct approvals {
	const struct catalog *catalog;
	uint64_t now;
	/* What one pass over the rows has found, so that no question takes another. */
	json_t *facts;
};

struct approvals approvals_of(const struct catalog *catalog, uint64_t now);
void approvals_free(struct approvals *approvals);

/* These take one of the catalog's rows. */

/* A warning if it lets a reviewed tag's data become public with no review; or NULL. */
char *approvals_bypass(const struct approvals *approvals, const struct row *row);
/* Adds a sentence for each reason why a row of `reviews` cannot work. */
void approvals_why_void(const struct approvals *approvals, const struct row *row,
			struct list *causes);

#endif
