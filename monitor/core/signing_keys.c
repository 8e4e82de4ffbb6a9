// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/signing_keys.h"

#include "common/rows/limits.h"

bool signing_keys_read(struct sql *sql, const char *name, struct signing_key *key,
		       struct problem *problem)
{
	SCOPED_ROW *row =
		sql_query(sql, "SELECT type, public, wrapped FROM signing_keys WHERE name = ?",
			  SQL_VALUES(SQL_TEXT(name)));

	if (!row)
		return FAIL(problem, NOT_FOUND, "there is no key '%.64s'", name);
	*key = (struct signing_key){ .type = sqlite3_column_int(row, 0) };
	sql_copy(sql, row, 1, key->public_key, public_key_size(key->type));
	sql_copy(sql, row, 2, key->wrapped, sizeof(key->wrapped));
	return true;
}

static bool add(struct sql *sql, const Citadel__KeyOrder *order, uint64_t now,
		struct problem *problem)
{
	struct signing_key key = { .type = order->type };

	if (!public_key_size(key.type))
		return FAIL(problem, INVALID, "this monitor does not know that type of key");
	if (sql_number(sql, "SELECT count(*) FROM signing_keys", NULL) >= POLICY_MAX_KEYS)
		return FAIL(problem, LIMIT, "there are %d keys already; remove one first",
			    POLICY_MAX_KEYS);
	if (!wrapped_take_key(order->name, order->sealed, &key))
		return FAIL(problem, INVALID,
			    "the key was not sealed to this monitor, or is not one of that type");
	sql_run(sql, "INSERT INTO signing_keys VALUES (?, ?, ?, ?, ?, ?)",
		SQL_VALUES(SQL_TEXT(order->name), SQL_INT(key.type),
			   SQL_BLOB(key.public_key, public_key_size(key.type)),
			   SQL_BLOB(key.wrapped, sizeof(key.wrapped)), SQL_INT(now),
			   SQL_INT(order->sealed.len != 0)));
	return true;
}

bool signing_keys_change(struct sql *sql, const Citadel__KeyOrder *order, uint64_t now,
			 struct problem *problem)
{
	struct signing_key key;
	bool exists = signing_keys_read(sql, order->name, &key, problem);

	if (order->type && exists)
		return FAIL(problem, EXISTS, "there is a key '%s' already; remove it first",
			    order->name);
	if (order->type)
		return add(sql, order, now, problem);
	sql_run(sql, "DELETE FROM signing_keys WHERE name = ?", SQL_VALUES(SQL_TEXT(order->name)));
	return exists;
}

bool signing_keys_rewrap(struct sql *sql, struct problem *problem)
{
	SCOPED_ROW *row = sql_query(sql, "SELECT name FROM signing_keys", NULL);

	for (bool more = row; more; more = sql_next(sql, row)) {
		const char *name = sql_text(sql, row, 0);
		struct signing_key key;

		if (!signing_keys_read(sql, name, &key, problem) ||
		    !wrapped_rewrap(name, &key,
				    (ProtobufCBinaryData){ sizeof(key.wrapped), key.wrapped }))
			return FAIL(problem, FAILED, "cannot wrap the key '%s' anew", name);
		sql_run(sql, "UPDATE signing_keys SET wrapped = ? WHERE name = ?",
			SQL_VALUES(SQL_BLOB(key.wrapped, sizeof(key.wrapped)), SQL_TEXT(name)));
	}
	return true;
}

Citadel__Keys *signing_keys_list(struct sql *sql, struct arena *arena)
{
	SCOPED_ROW *row = sql_query(
		sql, "SELECT name, type, public, time, imported FROM signing_keys ORDER BY name",
		NULL);
	Citadel__Keys *list = arena_message(arena, &citadel__keys__descriptor);
	Citadel__Key **items = arena_alloc(arena, POLICY_MAX_KEYS * sizeof(void *));

	if (!list || !items)
		return NULL;
	list->keys = items;
	for (bool more = row; more && list->n_keys < POLICY_MAX_KEYS; more = sql_next(sql, row)) {
		Citadel__Key *key = arena_message(arena, &citadel__key__descriptor);

		if (!key)
			return NULL;
		key->name = arena_text(arena, sql_text(sql, row, 0));
		key->type = sqlite3_column_int(row, 1);
		key->public_key = arena_copy(arena, sql_bytes(row, 2));
		key->time = (uint64_t)sqlite3_column_int64(row, 3);
		key->imported = sqlite3_column_int(row, 4);
		items[list->n_keys++] = key;
	}
	return list;
}
