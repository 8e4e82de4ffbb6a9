// SPDX-License-Identifier: Apache-2.0
/*
 * Labels and tags that were used lately, so that a decision and its log entry need no query. Each
 * can be in few slots, and takes one from whatever was there. Neither ever changes in the database,
 * but a rollback can take one back, and a new policy can change a tag's family.
 */
#include "common/policy/cache.h"

#include <stdlib.h>
#include <string.h>

#include "common/policy/index.h"

#define LABEL_PROBES 4
#define CACHE_LINE 64

struct cached_label {
	uint64_t generation;
	uint8_t id[POLICY_LABEL_ID_SIZE];
	uint16_t count;
	/* It is known not to be hidden, and so never will be. */
	bool in_the_open;
	uint32_t tags[POLICY_CACHED_LABEL_TAGS];
};

struct cached_tag {
	uint64_t generation;
	uint32_t tag;
	struct tag_facts facts;
};

struct cache {
	/* Only slots that have this number are in use. */
	uint64_t generation;
	/* In @room, where each has a line of the processor's cache to itself. */
	struct cached_label *labels;
	/* By a hash of its tags, the slot in which a label was put. */
	uint32_t by_tags[POLICY_CACHED_LABELS];
	struct cached_tag tags[POLICY_CACHED_TAGS];
	_Alignas(struct cached_label) char room[(POLICY_CACHED_LABELS + 1) * CACHE_LINE];
};

_Static_assert(sizeof(struct cached_label) == CACHE_LINE, "it must fill a line");

void cache_clear(struct cache *cache)
{
	cache->generation++;
}

static void on_rollback(void *cache)
{
	cache_clear(cache);
}

struct cache *cache_open(sqlite3 *db)
{
	struct cache *cache = calloc(1, sizeof(*cache));

	if (cache) {
		cache->labels = (void *)(cache->room + -(uintptr_t)cache->room % CACHE_LINE);
		cache_clear(cache);
		sqlite3_rollback_hook(db, on_rollback, cache);
	}
	return cache;
}

void cache_close(struct cache *cache, sqlite3 *db)
{
	sqlite3_rollback_hook(db, NULL, NULL);
	free(cache);
}

/* Ids are random, so any of their bits will do. */
static struct cached_label *nth_slot(struct cache *cache, const uint8_t *id, uint32_t n)
{
	uint32_t bits;

	memcpy(&bits, id, sizeof(bits));
	return &cache->labels[(bits + n) % POLICY_CACHED_LABELS];
}

/* The slot that has @id, else one that it may take. */
static struct cached_label *label_slot(struct cache *cache, const uint8_t *id)
{
	for (uint32_t n = 0; n < LABEL_PROBES; n++) {
		struct cached_label *slot = nth_slot(cache, id, n);

		if (slot->generation != cache->generation ||
		    memcmp(slot->id, id, sizeof(slot->id)) == 0)
			return slot;
	}
	return nth_slot(cache, id, 0);
}

bool cache_get_label(struct cache *cache, const uint8_t id[POLICY_LABEL_ID_SIZE],
		     struct label *label)
{
	const struct cached_label *slot = label_slot(cache, id);

	if (slot->generation != cache->generation || memcmp(slot->id, id, sizeof(slot->id)) != 0)
		return false;
	label->count = slot->count;
	memcpy(label->tags, slot->tags, sizeof(slot->tags));
	return true;
}

static uint32_t *slot_by_tags(struct cache *cache, const struct label *label)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < label->count; i++)
		hash = (hash + label->tags[i]) * GOLDEN_RATIO;
	return &cache->by_tags[(hash >> 32) % POLICY_CACHED_LABELS];
}

bool cache_get_id(struct cache *cache, const struct label *label, bool even_if_hidden,
		  uint8_t id[POLICY_LABEL_ID_SIZE])
{
	const struct cached_label *slot = &cache->labels[*slot_by_tags(cache, label)];

	if (slot->generation != cache->generation || slot->count != label->count ||
	    memcmp(slot->tags, label->tags, label->count * sizeof(*label->tags)) != 0 ||
	    !(slot->in_the_open || even_if_hidden))
		return false;
	memcpy(id, slot->id, sizeof(slot->id));
	return true;
}

void cache_put_label(struct cache *cache, const uint8_t id[POLICY_LABEL_ID_SIZE],
		     const struct label *label, bool in_the_open)
{
	struct cached_label *slot = label_slot(cache, id);

	if (label->count > ARRAY_SIZE(slot->tags))
		return;
	slot->generation = cache->generation;
	memcpy(slot->id, id, sizeof(slot->id));
	slot->count = (uint16_t)label->count;
	slot->in_the_open = in_the_open;
	*slot_by_tags(cache, label) = (uint32_t)(slot - cache->labels);
	memcpy(slot->tags, label->tags, label->count * sizeof(*label->tags));
}

/* Tags are numbered in twos. */
static struct cached_tag *tag_slot(struct cache *cache, uint32_t tag)
{
	return &cache->tags[tag / 2 % POLICY_CACHED_TAGS];
}

const struct tag_facts *cache_get_tag(struct cache *cache, uint32_t tag)
{
	const struct cached_tag *slot = tag_slot(cache, tag);

	return slot->generation == cache->generation && slot->tag == tag ? &slot->facts : NULL;
}

const struct tag_facts *cache_put_tag(struct cache *cache, uint32_t tag,
				      const struct tag_facts *facts)
{
	struct cached_tag *slot = tag_slot(cache, tag);

	*slot = (struct cached_tag){ cache->generation, tag, *facts };
	return &slot->facts;
}
