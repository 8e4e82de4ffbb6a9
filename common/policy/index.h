/* SPDX-License-Identifier: Apache-2.0 */
/*
 * All that a decision needs from a policy's rows, laid out so that it needs no query. It is filled
 * once, as the rows are loaded, and then only read. There are at most two rules for each of
 * POLICY_MAX_ROWS, and POLICY_MAX_FILES named files.
 */
#ifndef CITADEL_COMMON_POLICY_INDEX_H
#define CITADEL_COMMON_POLICY_INDEX_H

#include "common/rows/check.h"
#include "common/rows/peer.h"
#include "common/util/arena.h"

/* Multiplying by it mixes the bits of a number into the upper half. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* Where a rule holds. A grant holds ANYWHERE. */
struct destination_key {
	uint8_t kind;
	uint8_t prefix;
	uint16_t port;
	/* A masked address, or the id of a named file, a site, a credential or a peer. */
	uint8_t where[16];
};

/* What a rule allows. Compared as bytes, so it has no padding. */
struct rule_scope {
	uint32_t tag;
	uint32_t power;
	struct destination_key destination;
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
	/* In the order of adding, which settles a tie. */
	uint32_t position;
	struct holder holder;
	/* It counts until this second. */
	uint64_t ends;
	const char *because;
};

/* Prefix lengths that `connect:` rows use, the longest first. */
struct prefix_lengths {
	size_t count;
	uint8_t lengths[129];
};

/* Start with zeros, which is an empty index. */
struct index {
	struct arena arena;
	/* By tag, scope and holder, once index_finish() has sorted them. */
	struct indexed_rule *rules;
	size_t rule_count, rule_room;
	/* For each tag below @tag_limit and for that number itself, how many rules come before. */
	uint32_t *starts;
	uint32_t tag_limit;
	/* A hash table, of which at least half is free. */
	struct indexed_file *files;
	size_t file_slots, file_room;
	/* For IPv6, and then for IPv4. */
	struct prefix_lengths prefixes[2];
	/* In the order of their rows. */
	struct policy_peer *peers;
	size_t peer_count;
	struct policy_settings settings;
	/* Of the row that sets the mode. */
	const char *mode_because;
	bool has_families, has_family_conflicts, has_trials;
};

/* Gives an empty index room for so many. Any failure, here or in adding, shows at the finish. */
void index_start(struct index *index, size_t rules, size_t files);
/* These copy the text. An @until of 0 is never. A file keeps the first path that it is given. */
void index_add_rule(struct index *index, struct rule_scope scope, struct holder holder,
		    uint64_t until, const char *because);
void index_add_file(struct index *index, uint64_t id, const char *path);
/* Must succeed before the index is searched. */
MUST_CHECK bool index_finish(struct index *index, struct problem *problem);
void index_free(struct index *index);

/* The rule on @scope whose holder comes first, from @from on, and that lasts longest; or NULL. */
const struct indexed_rule *index_seek(const struct index *index, const struct rule_scope *scope,
				      struct holder from);

/* NULL if the policy names no program, directory or socket that has this id. */
const char *index_path(const struct index *index, uint64_t id);

#endif
