// SPDX-License-Identifier: Apache-2.0
/* Telling a user the paths that bear on them, and none that others' rows name. */
#include "common/policy/named.h"

#include "common/policy/internal.h"
#include "common/policy/labels.h"
#include "common/policy/rules.h"

#define MAX_NAMED 256
/* Of `paths` rows, whether or not they are shown. */
#define MAX_EXAMINED 4096

/* All that starts with "BELOW/" sorts between that and "BELOW0". */
#define IS_BELOW "path > ?1 || '/' AND path < ?1 || '0'"

struct listing {
	struct policy *policy;
	const char *below;
	Citadel__Named *named;
	struct arena *arena;
	bool overflow;
};

void named_insert(struct policy *policy, const Citadel__Who *who, const char *path)
{
	if (*path)
		sql_run(&policy->sql, "INSERT OR IGNORE INTO named VALUES (?, ?, ?)",
			SQL_VALUES(SQL_INT(who->kind), SQL_INT(who->id), SQL_TEXT(path)));
}

static void add(struct listing *listing, sqlite3_stmt *row)
{
	Citadel__Named *named = listing->named;

	listing->overflow |= named->n_paths == MAX_NAMED;
	if (!listing->overflow)
		named->paths[named->n_paths++] =
			arena_text(listing->arena, sql_text(&listing->policy->sql, row, 0));
}

static void add_rows_of(struct listing *listing, Citadel__WhoKind kind, uint32_t id)
{
	struct sql *sql = &listing->policy->sql;
	SCOPED_ROW *row = sql_query(
		sql, "SELECT path FROM named WHERE " IS_BELOW " AND kind = ?2 AND id = ?3",
		SQL_VALUES(SQL_TEXT(listing->below), SQL_INT(kind), SQL_INT(id)));

	for (bool more = row; more && !listing->overflow; more = sql_next(sql, row))
		add(listing, row);
}

static void add_trees(struct listing *listing, const Citadel__Subject *caller,
		      const struct label *label, uint64_t now)
{
	struct sql *sql = &listing->policy->sql;
	SCOPED_ROW *row = sql_query(sql, "SELECT path, tag FROM paths WHERE " IS_BELOW,
				    SQL_VALUES(SQL_TEXT(listing->below)));
	size_t examined = 0;

	for (bool more = row; more && !listing->overflow; more = sql_next(sql, row)) {
		uint32_t tag = (uint32_t)sqlite3_column_int64(row, 1);

		listing->overflow = ++examined > MAX_EXAMINED;
		if (label_has(label, tag) ||
		    rule_find_grant(listing->policy, caller, tag, POWER_ADD, now))
			add(listing, row);
	}
}

Citadel__Named *policy_list_named(struct policy *policy, const Citadel__Subject *caller,
				  const char *below, uint64_t now, struct arena *arena,
				  struct problem *problem)
{
	struct listing listing = { policy, below, arena_message(arena, &citadel__named__descriptor),
				   arena, false };
	char **paths = arena_alloc(arena, MAX_NAMED * sizeof(*paths));
	struct label label;

	if (!arena_succeeded(arena, problem) || !label_read(policy, caller->label, &label, problem))
		return NULL;
	listing.named->paths = paths;
	add_rows_of(&listing, CITADEL__WHO_KIND__WHO_KIND_ANYONE, 0);
	add_rows_of(&listing, CITADEL__WHO_KIND__WHO_KIND_USER, caller->uid);
	add_rows_of(&listing, CITADEL__WHO_KIND__WHO_KIND_GROUP, caller->gid);
	for (size_t i = 0; i < caller->n_groups; i++)
		add_rows_of(&listing, CITADEL__WHO_KIND__WHO_KIND_GROUP, caller->groups[i]);
	add_trees(&listing, caller, &label, now);

	if (!sql_succeeded(&policy->sql, problem) || !arena_succeeded(arena, problem))
		return NULL;
	if (!listing.overflow)
		return listing.named;
	problem_set(problem, CITADEL__CODE__CODE_LIMIT, "the policy names more than %d paths there",
		    MAX_NAMED);
	return NULL;
}
