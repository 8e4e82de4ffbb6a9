/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Copies of temp.rules and temp.anchors, so that a decision needs no query. There are at
 * most two rules for each of POLICY_MAX_ROWS, and POLICY_MAX_FILES anchors.
 */
#ifndef CITADEL_COMMON_POLICY_INDEX_H
#define CITADEL_COMMON_POLICY_INDEX_H

#include "common/util/arena.h"
#include "common/util/sql.h"

/* Multiplying by it mixes the bits of a number into the upper half. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* Where a rule holds. A grant holds ANYWHERE. */
struct place_key {
	uint8_t kind;
	uint8_t prefix;
	uint16_t port;
	/* A masked address, or an anchor id. */
	uint8_t where[16];
};

/* What a rule allows. Compared as bytes, so it has no padding. */
struct rule_scope {
	uint32_t tag;
	uint32_t power;
	struct place_key place;
};

/* Whom a rule is for. `anyone` with no program comes first. */
struct holder {
	/* The Citadel__WhoKind, then 32 bits of id. */
	uint64_t who;
	uint64_t program;
};

static inline bool holder_is_before(struct holder a, struct holder b)
{
	return a.who != b.who ? a.who < b.who : a.program < b.program;
}

struct indexed_rule {
	struct rule_scope scope;
	uint32_t rowid;
	struct holder holder;
	uint64_t ends;
};

/* Start with zeros, which is an empty index. */
struct index {
	struct arena arena;
	struct indexed_rule *rules;
	/* For each tag below @tag_limit and for that number itself, how many rules come before. */
	uint32_t *starts;
	uint32_t tag_limit;
	/* A hash table. */
	struct indexed_anchor *anchors;
	size_t anchor_slots;
};

/* Replaces @index. If it fails, the index is empty. */
MUST_CHECK bool index_build(struct index *index, struct sql *sql, struct problem *problem);
void index_free(struct index *index);

/* The rule on @scope whose holder comes first, from @from on, and that lasts longest; or NULL. */
const struct indexed_rule *index_seek(const struct index *index, const struct rule_scope *scope,
				      struct holder from);

/* NULL if the policy has no program, directory or socket with this anchor. */
const char *index_path(const struct index *index, uint64_t anchor);

#endif
