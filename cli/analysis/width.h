/* SPDX-License-Identifier: Apache-2.0 */
/* When a row allows much more than one thing, in the same words for every command. */
#ifndef CITADEL_CLI_ANALYSIS_WIDTH_H
#define CITADEL_CLI_ANALYSIS_WIDTH_H

#include "cli/analysis/catalog.h"
#include "cli/util/list.h"

enum scrutiny {
	/* Only what leaves the tag with next to no force, and so is seldom meant. */
	SCRUTINY_GRAVE,
	/* Also what is often right, but should be chosen knowingly. */
	SCRUTINY_FULL,
	/* And what this machine's files show. */
	SCRUTINY_LOCAL,
};

/* Adds a sentence for each way in which `row` is wide. `integrity` is the kind of its tag. */
void judge_width(const struct row *row, bool integrity, enum scrutiny scrutiny,
		 struct list *warnings);

#endif
