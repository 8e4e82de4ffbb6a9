/* SPDX-License-Identifier: Apache-2.0 */
#ifndef CITADEL_COMMON_POLICY_CACHE_H
#define CITADEL_COMMON_POLICY_CACHE_H

#include "common/policy/policy.h"
#include "common/policy/tag_set.h"

struct tag_name {
	char text[POLICY_MAX_TAG_NAME + 1];
};

struct tag_facts {
	uint32_t family;
	struct tag_name name;
};

/* It takes @db's rollback hook. NULL if there is no memory. */
struct cache *cache_open(sqlite3 *db);
void cache_close(struct cache *cache, sqlite3 *db);
void cache_clear(struct cache *cache);

MUST_CHECK bool cache_get_label(struct cache *cache, const uint8_t id[POLICY_LABEL_ID_SIZE],
				struct label *label);
/* A hidden label is one that only labelled processes have needed. */
MUST_CHECK bool cache_get_id(struct cache *cache, const struct label *label, bool even_if_hidden,
			     uint8_t id[POLICY_LABEL_ID_SIZE]);
void cache_put_label(struct cache *cache, const uint8_t id[POLICY_LABEL_ID_SIZE],
		     const struct label *label, bool in_the_open);
/* NULL if it is not there. */
const struct tag_facts *cache_get_tag(struct cache *cache, uint32_t tag);
/* Returns the cache's copy. */
const struct tag_facts *cache_put_tag(struct cache *cache, uint32_t tag,
				      const struct tag_facts *facts);

#endif
