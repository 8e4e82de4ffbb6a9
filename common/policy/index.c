// SPDX-License-Identifier: Apache-2.0
#include "common/policy/index.h"

#include <stdlib.h>
#include <string.h>

#include "common/rows/syntax.h"

/* So few rules are read in order, since the processor then fetches them all at once. */
#define FEW_RULES 8

_Static_assert(sizeof(struct rule_scope) == 28, "it must have no padding");

struct indexed_file {
	uint64_t id;
	const char *path;
};

void index_start(struct index *index, size_t rules, size_t files)
{
	/* The limits on a policy bound it. */
	index->arena.budget = SIZE_MAX / 2;
	index->rules = arena_alloc(&index->arena, rules * sizeof(*index->rules));
	index->rule_room = index->rules ? rules : 0;
	index->file_slots = 2 * files + 1;
	index->files = arena_alloc(&index->arena, index->file_slots * sizeof(*index->files));
	index->file_room = index->files ? files : 0;
}

static void add_prefix_length(struct prefix_lengths *list, uint8_t length)
{
	size_t i = 0;

	while (i < list->count && list->lengths[i] > length)
		i++;
	if (i < list->count && list->lengths[i] == length)
		return;
	memmove(list->lengths + i + 1, list->lengths + i, list->count++ - i);
	list->lengths[i] = length;
}

void index_add_rule(struct index *index, struct rule_scope scope, struct holder holder,
		    uint64_t until, const char *because)
{
	size_t position = index->rule_count;

	if (position == index->rule_room) {
		index->arena.exhausted = true;
		return;
	}
	index->rules[index->rule_count++] = (struct indexed_rule){
		.scope = scope,
		.position = (uint32_t)position,
		.holder = holder,
		.ends = until ? until : INT64_MAX,
		.because = *because ? arena_text(&index->arena, because) : "",
	};
	if (scope.destination.kind == POLICY_DESTINATION_CONNECT)
		add_prefix_length(&index->prefixes[policy_address_is_ipv4(scope.destination.where)],
				  scope.destination.prefix);
}

/* The slot that has @id, or the free one where it belongs. */
static struct indexed_file *file_slot(const struct index *index, uint64_t id)
{
	size_t i = (id * GOLDEN_RATIO >> 32) % index->file_slots;

	while (index->files[i].path && index->files[i].id != id)
		i = (i + 1) % index->file_slots;
	return &index->files[i];
}

void index_add_file(struct index *index, uint64_t id, const char *path)
{
	struct indexed_file *slot;

	if (!index->file_room) {
		index->arena.exhausted = true;
		return;
	}
	index->file_room--;
	slot = file_slot(index, id);
	if (!slot->path)
		*slot = (struct indexed_file){ id, arena_text(&index->arena, path) };
}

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
				  : compare_numbers(a->position, b->position);
}

static void sort_rules(struct index *index)
{
	size_t count = index->rule_count;
	uint32_t next = 0;

	qsort(index->rules, count, sizeof(*index->rules), compare_rules);
	index->tag_limit = index->rules[count - 1].scope.tag + 1;
	index->starts = arena_alloc(&index->arena, (index->tag_limit + 1) * sizeof(*index->starts));
	for (uint32_t tag = 0; index->starts && tag <= index->tag_limit; tag++) {
		while (next < count && index->rules[next].scope.tag < tag)
			next++;
		index->starts[tag] = next;
	}
}

bool index_finish(struct index *index, struct problem *problem)
{
	if (index->rule_count)
		sort_rules(index);
	return arena_succeeded(&index->arena, problem);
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

const char *index_path(const struct index *index, uint64_t id)
{
	return id && index->files ? file_slot(index, id)->path : NULL;
}
