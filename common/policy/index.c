// SPDX-License-Identifier: Apache-2.0
#include "common/policy/index.h"

#include <stdlib.h>
#include <string.h>

/* So few rules are read in order, since the processor then fetches them all at once. */
#define FEW_RULES 8

_Static_assert(sizeof(struct rule_scope) == 28, "it must have no padding");

struct indexed_anchor {
	uint64_t anchor;
	const char *path;
};

static int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Among the rules on one tag. */
static bool is_before(const struct indexed_rule *rule, const struct rule_scope *scope,
		      struct holder holder)
{
	int order = memcmp(&rule->scope, scope, sizeof(*scope));

	return order ? order < 0 : holder_is_before(rule->holder, holder);
}

static int compare_rules(const void *left, const void *right)
{
	const struct indexed_rule *a = left, *b = right;

	if (a->scope.tag != b->scope.tag)
		return compare_numbers(a->scope.tag, b->scope.tag);
	if (is_before(a, &b->scope, b->holder))
		return -1;
	if (is_before(b, &a->scope, a->holder))
		return 1;
	return a->ends != b->ends ? compare_numbers(b->ends, a->ends)
				  : compare_numbers(a->rowid, b->rowid);
}

/* Returns how many it has read into @rules, which has room for @room. */
static size_t read_rules(struct sql *sql, struct indexed_rule *rules, size_t room)
{
	SCOPED_ROW *row =
		sql_query(sql, "SELECT scope, rowid, who, program, ends FROM rules", NULL);
	size_t count = 0;

	for (bool more = row; more && count < room; more = sql_next(sql, row)) {
		struct indexed_rule *rule = &rules[count++];

		sql_copy(sql, row, 0, &rule->scope, sizeof(rule->scope));
		rule->rowid = (uint32_t)sqlite3_column_int64(row, 1);
		rule->holder.who = (uint64_t)sqlite3_column_int64(row, 2);
		rule->holder.program = (uint64_t)sqlite3_column_int64(row, 3);
		rule->ends = (uint64_t)sqlite3_column_int64(row, 4);
	}
	return count;
}

static void index_rules(struct index *index, struct sql *sql)
{
	size_t count = (size_t)sql_number(sql, "SELECT count(*) FROM rules", NULL);
	uint32_t next = 0;

	index->rules = arena_alloc(&index->arena, count * sizeof(*index->rules));
	count = index->rules ? read_rules(sql, index->rules, count) : 0;
	if (!count)
		return;
	qsort(index->rules, count, sizeof(*index->rules), compare_rules);
	index->tag_limit = index->rules[count - 1].scope.tag + 1;
	index->starts = arena_alloc(&index->arena, (index->tag_limit + 1) * sizeof(*index->starts));
	for (uint32_t tag = 0; index->starts && tag <= index->tag_limit; tag++) {
		while (next < count && index->rules[next].scope.tag < tag)
			next++;
		index->starts[tag] = next;
	}
}

static size_t first_slot(const struct index *index, uint64_t anchor)
{
	return (anchor * GOLDEN_RATIO >> 32) % index->anchor_slots;
}

/* The slot that has @anchor, or the free one where it belongs. At least half are free. */
static struct indexed_anchor *anchor_slot(const struct index *index, uint64_t anchor)
{
	size_t i = first_slot(index, anchor);

	while (index->anchors[i].path && index->anchors[i].anchor != anchor)
		i = (i + 1) % index->anchor_slots;
	return &index->anchors[i];
}

static void index_anchors(struct index *index, struct sql *sql)
{
	size_t count = (size_t)sql_number(sql, "SELECT count(*) FROM anchors", NULL);
	SCOPED_ROW *row = sql_query(sql, "SELECT anchor, path FROM anchors", NULL);

	index->anchor_slots = 2 * count + 1;
	index->anchors = arena_alloc(&index->arena, index->anchor_slots * sizeof(*index->anchors));
	for (bool more = row && index->anchors; more && count--; more = sql_next(sql, row)) {
		uint64_t anchor = (uint64_t)sqlite3_column_int64(row, 0);
		const char *path = arena_text(&index->arena, sql_text(sql, row, 1));

		*anchor_slot(index, anchor) = (struct indexed_anchor){ anchor, path };
	}
}

bool index_build(struct index *index, struct sql *sql, struct problem *problem)
{
	index_free(index);
	/* The limits on a policy bound it. */
	index->arena.budget = SIZE_MAX / 2;
	index_rules(index, sql);
	index_anchors(index, sql);
	if (sql_succeeded(sql, problem) && arena_succeeded(&index->arena, problem))
		return true;
	index_free(index);
	return false;
}

void index_free(struct index *index)
{
	arena_clear(&index->arena);
	*index = (struct index){ 0 };
}

const struct indexed_rule *index_seek(const struct index *index, const struct rule_scope *scope,
				      struct holder from)
{
	uint32_t low, high, end;

	if (scope->tag >= index->tag_limit)
		return NULL;
	low = index->starts[scope->tag];
	high = end = index->starts[scope->tag + 1];
	while (high - low > FEW_RULES) {
		uint32_t middle = low + (high - low) / 2;

		if (is_before(&index->rules[middle], scope, from))
			low = middle + 1;
		else
			high = middle;
	}
	while (low < high && is_before(&index->rules[low], scope, from))
		low++;
	if (low == end || memcmp(&index->rules[low].scope, scope, sizeof(*scope)) != 0)
		return NULL;
	return &index->rules[low];
}

const char *index_path(const struct index *index, uint64_t anchor)
{
	return anchor && index->anchors ? anchor_slot(index, anchor)->path : NULL;
}
