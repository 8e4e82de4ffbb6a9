// SPDX-License-Identifier: Apache-2.0
#include "common/policy/labels.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "common/policy/cache.h"
#include "common/policy/internal.h"
#include "common/policy/quotas.h"
#include "common/policy/tags.h"

/* Turns tags into their stored form, which is little-endian, or back. */
static struct label convert(const struct label *label)
{
	struct label converted = { .count = label->count };

	for (size_t i = 0; i < label->count; i++)
		converted.tags[i] = htole32(label->tags[i]);
	return converted;
}

static bool query_label(struct policy *policy, const uint8_t *id, struct label *label)
{
	SCOPED_ROW *row = sql_query(&policy->sql, "SELECT tags, hidden FROM labels WHERE id = ?",
				    SQL_VALUES(SQL_BLOB(id, POLICY_LABEL_ID_SIZE)));
	ProtobufCBinaryData tags = row ? sql_bytes(row, 0) : (ProtobufCBinaryData){ 0 };

	if (!tags.len || tags.len > sizeof(label->tags))
		return false;
	memcpy(label->tags, tags.data, tags.len);
	label->count = tags.len / sizeof(*label->tags);
	*label = convert(label);
	cache_put_label(policy->cache, id, label, !sqlite3_column_int(row, 1));
	return true;
}

bool label_read(struct policy *policy, ProtobufCBinaryData id, struct label *label,
		struct problem *problem)
{
	label->count = 0;
	if (!id.len)
		return true;
	if (id.len == POLICY_LABEL_ID_SIZE &&
	    (cache_get_label(policy->cache, id.data, label) || query_label(policy, id.data, label)))
		return true;
	return FAIL(problem, NOT_FOUND, "the label is unknown to this monitor");
}

static bool query_id(struct policy *policy, const struct label *label, int64_t maker,
		     struct policy_label_id *id)
{
	struct label stored = convert(label);
	SCOPED_ROW *row =
		sql_query(&policy->sql, "SELECT id, hidden FROM labels WHERE tags = ?",
			  SQL_VALUES(SQL_BLOB(stored.tags, stored.count * sizeof(*stored.tags))));

	if (!row || sql_bytes(row, 0).len != sizeof(id->bytes))
		return false;
	id->size = sizeof(id->bytes);
	memcpy(id->bytes, sql_bytes(row, 0).data, id->size);
	cache_put_label(policy->cache, id->bytes, label, !sqlite3_column_int(row, 1));
	return maker >= MAKER_LABELLED || !sqlite3_column_int(row, 1);
}

/*
 * Gives the id of @label if it has one, and returns whether @maker may use it free of charge. What
 * only labelled processes have needed is new to the others, or their quota would show what it is.
 */
static bool find_id(struct policy *policy, const struct label *label, int64_t maker,
		    struct policy_label_id *id)
{
	id->size = 0;
	if (!label->count)
		return true;
	if (!cache_get_id(policy->cache, label, maker >= MAKER_LABELLED, id->bytes))
		return query_id(policy, label, maker, id);
	id->size = sizeof(id->bytes);
	return true;
}

bool label_is_available(struct policy *policy, const struct label *label, int64_t maker,
			struct problem *problem)
{
	struct policy_label_id id;

	return find_id(policy, label, maker, &id) || quota_allows_label(policy, maker, problem);
}

bool label_identify(struct policy *policy, const struct label *label, int64_t maker,
		    struct policy_label_id *id, struct problem *problem)
{
	struct label stored;

	if (find_id(policy, label, maker, id))
		return true;
	if (!quota_allows_label(policy, maker, problem))
		return false;
	stored = convert(label);
	if (!id->size)
		policy->random_bytes(id->bytes, sizeof(id->bytes));
	id->size = sizeof(id->bytes);
	sql_run(&policy->sql,
		"INSERT INTO labels VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET hidden = 0",
		SQL_VALUES(SQL_BLOB(id->bytes, id->size),
			   SQL_BLOB(stored.tags, stored.count * sizeof(*stored.tags)),
			   SQL_INT(maker >= MAKER_LABELLED)));
	sql_run(&policy->sql,
		"INSERT INTO makers VALUES (?, 1) ON CONFLICT (uid) DO UPDATE SET labels = labels + 1",
		SQL_VALUES(SQL_INT(maker)));
	/* Questions about it will follow. */
	if (!policy->sql.error)
		cache_put_label(policy->cache, id->bytes, label, maker < MAKER_LABELLED);
	return true;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static char **names_of_kind(struct policy *policy, const struct label *label, bool integrity,
			    struct arena *arena, size_t *count)
{
	char **names = NULL;

	for (size_t i = 0; i < label->count; i++) {
		if (is_integrity(label->tags[i]) != integrity)
			continue;
		if (!names)
			names = arena_alloc(arena, label->count * sizeof(*names));
		if (!names)
			return NULL;
		names[(*count)++] = arena_text(arena, tag_facts(policy, label->tags[i])->name.text);
	}
	if (names && *count > 1)
		qsort(names, *count, sizeof(*names), compare_names);
	return names;
}

Citadel__Label *label_names(struct policy *policy, const struct label *label, struct arena *arena)
{
	Citadel__Label *names = arena_message(arena, &citadel__label__descriptor);

	if (names) {
		names->secrecy = names_of_kind(policy, label, false, arena, &names->n_secrecy);
		names->integrity = names_of_kind(policy, label, true, arena, &names->n_integrity);
	}
	return names;
}

Citadel__Label *policy_describe(struct policy *policy, ProtobufCBinaryData label,
				struct arena *arena, struct problem *problem)
{
	Citadel__Label *names = NULL;
	struct label tags;

	if (label_read(policy, label, &tags, problem))
		names = label_names(policy, &tags, arena);
	return sql_succeeded(&policy->sql, problem) && arena_succeeded(arena, problem) ? names
										       : NULL;
}
