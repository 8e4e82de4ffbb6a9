/* SPDX-License-Identifier: Apache-2.0 */
/* Turns any bytes into text in which a reviewer can see each of them. */
#ifndef CITADEL_CLI_REVIEW_VISIBLE_H
#define CITADEL_CLI_REVIEW_VISIBLE_H

#include <stdbool.h>

#include "cli/review/contents.h"
#include "cli/util/list.h"

/* Spells control characters and bytes that are not UTF-8 as \xNN, and invisible ones as \u{N}. */
char *visible_name(const char *name);

struct view {
	/* In the same spelling, but with its tabs and newlines. NULL if the file is not text. */
	char *text;
	/* What the text alone does not tell. */
	struct list notes;
};

struct view view_of(const struct item *item);
void view_free(struct view *view);

#define AUTO_VIEW __attribute__((cleanup(view_free)))

#endif
