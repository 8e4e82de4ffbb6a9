// SPDX-License-Identifier: Apache-2.0
#include "common/policy/tag_set.h"

#include <string.h>

/* Where @tag is in @label, or belongs. */
static size_t position(const struct label *label, uint32_t tag)
{
	size_t i = 0;

	while (i < label->count && label->tags[i] < tag)
		i++;
	return i;
}

bool label_has(const struct label *label, uint32_t tag)
{
	size_t i = position(label, tag);

	return i < label->count && label->tags[i] == tag;
}

bool label_equal(const struct label *a, const struct label *b)
{
	return a->count == b->count && memcmp(a->tags, b->tags, a->count * sizeof(*a->tags)) == 0;
}

bool label_within(const struct label *label, const struct label *other, bool integrity)
{
	for (size_t i = 0; i < label->count; i++)
		if (is_integrity(label->tags[i]) == integrity && !label_has(other, label->tags[i]))
			return false;
	return true;
}

bool label_add(struct label *label, uint32_t tag)
{
	size_t i = position(label, tag);

	if (label_has(label, tag))
		return true;
	if (label->count == POLICY_MAX_LABEL_TAGS)
		return false;
	memmove(label->tags + i + 1, label->tags + i, (label->count++ - i) * sizeof(tag));
	label->tags[i] = tag;
	return true;
}

void label_remove(struct label *label, uint32_t tag)
{
	size_t i = position(label, tag);

	if (label_has(label, tag))
		memmove(label->tags + i, label->tags + i + 1, (--label->count - i) * sizeof(tag));
}
