/* SPDX-License-Identifier: Apache-2.0 */
/* A label as the set of its tags. Nothing here needs a policy. */
#ifndef CITADEL_COMMON_POLICY_TAG_SET_H
#define CITADEL_COMMON_POLICY_TAG_SET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/rows/limits.h"
#include "common/util/macros.h"

/* A tag is a number that is never 0, and odd if its kind is integrity. */
static inline bool is_integrity(uint32_t tag)
{
	return tag & 1;
}

static inline const char *kind_name(uint32_t tag)
{
	return is_integrity(tag) ? "integrity" : "secrecy";
}

/* In rising order. */
struct label {
	size_t count;
	uint32_t tags[POLICY_MAX_LABEL_TAGS];
};

bool label_has(const struct label *label, uint32_t tag);
bool label_equal(const struct label *a, const struct label *b);
/* Does @other have every tag of that kind that @label has? */
bool label_within(const struct label *label, const struct label *other, bool integrity);
/* False if there is no room. */
MUST_CHECK bool label_add(struct label *label, uint32_t tag);
void label_remove(struct label *label, uint32_t tag);

#endif
