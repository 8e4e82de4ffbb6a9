/* SPDX-License-Identifier: Apache-2.0 */
/* How the rows that name one host bear on each other. */
#ifndef CITADEL_CLI_ANALYSIS_SITES_H
#define CITADEL_CLI_ANALYSIS_SITES_H

#include "cli/analysis/catalog.h"

struct site_review {
	const struct catalog *catalog;
	uint64_t now;
	/* One for each of the catalog's rows. */
	struct site_finding *findings;
};

struct site_review site_review_of(const struct catalog *catalog, uint64_t now);
void site_review_free(struct site_review *review);

/* These take one of the catalog's rows, and give a warning or NULL. */

/* For a `host:` row that wins over an `https://` row. */
char *site_override(const struct site_review *review, const struct row *row);
/* For a row of credentials that nothing releases, and for `localhost`. */
char *site_why_void(const struct site_review *review, const struct row *row);

#endif
