/* SPDX-License-Identifier: Apache-2.0 */
/* Text that is safe to show. "Control" includes C1 and the marks that reorder or break a line. */
#ifndef CITADEL_COMMON_UTIL_TEXT_H
#define CITADEL_COMMON_UTIL_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/util/macros.h"

/* Gives the UTF-8 character at @text and returns its length, or 0 if it is malformed. */
size_t text_decode(const char *text, uint32_t *point);

/* The length of the longest start of @text that is UTF-8 with no control character. */
size_t text_printable_length(const char *text);

/* Replaces with '?' each byte that is not UTF-8 or is part of a control character. */
void text_make_printable(char *text);

/* Reads all of @text as a decimal number of at most @limit. */
MUST_CHECK bool text_to_number(const char *text, uint32_t limit, uint32_t *number);

/* Finds what a misspelt word was meant to be: set @word, offer each candidate, read @best. */
struct text_nearest {
	const char *word;
	/* NULL while nothing offered is near enough. */
	const char *best;
	size_t distance;
};

void text_nearest_offer(struct text_nearest *nearest, const char *candidate);

#endif
