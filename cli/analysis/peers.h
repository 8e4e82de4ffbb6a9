/* SPDX-License-Identifier: Apache-2.0 */
/* Rows of `peers`, and those for `peer:NAME`, that will link less than they seem to. */
#ifndef CITADEL_CLI_ANALYSIS_PEERS_H
#define CITADEL_CLI_ANALYSIS_PEERS_H

#include <jansson.h>

#include "cli/analysis/catalog.h"

struct peer_review {
	const struct catalog *catalog;
	/* Its keys are the destinations and sources that a link could go by. */
	json_t *used;
	/* For a secrecy tag, some of the integrity tags that `paths` puts on the same files. */
	json_t *partners;
};

struct peer_review peer_review_of(const struct catalog *catalog);
void peer_review_free(struct peer_review *review);

/* NAME, if the destination or source is `peer:NAME`; or NULL. */
const char *peer_named_by(const char *destination);

/* These give a sentence, or NULL if all is well. */
char *peer_why_unused(const struct peer_review *review, const Citadel__PeerRow *row);
char *peer_why_partial(const struct peer_review *review, const struct row *row);

#endif
