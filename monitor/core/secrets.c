// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/secrets.h"

#include "common/rows/limits.h"
#include "monitor/crypto/wrapped.h"

static void keep(struct sql *sql, const char *name, ProtobufCBinaryData wrapped, int64_t time)
{
	sql_run(sql, "INSERT OR REPLACE INTO wrapped_secrets VALUES (?, ?, ?)",
		SQL_VALUES(SQL_TEXT(name), SQL_BLOB(wrapped.data, wrapped.len), SQL_INT(time)));
}

bool secrets_set(struct sql *sql, const char *name, ProtobufCBinaryData sealed, uint64_t now,
		 struct arena *arena, struct problem *problem)
{
	ProtobufCBinaryData wrapped = wrapped_take_secret(name, sealed, arena, problem);

	if (!wrapped.len)
		return false;
	if (sql_number(sql, "SELECT count(*) FROM wrapped_secrets WHERE name != ?",
		       SQL_VALUES(SQL_TEXT(name))) >= POLICY_MAX_SECRETS)
		return FAIL(problem, LIMIT, "there are %d secrets already; remove one first",
			    POLICY_MAX_SECRETS);
	keep(sql, name, wrapped, (int64_t)now);
	return true;
}

bool secrets_remove(struct sql *sql, const char *name, struct problem *problem)
{
	if (!sql_number(sql, "SELECT 1 FROM wrapped_secrets WHERE name = ?",
			SQL_VALUES(SQL_TEXT(name))))
		return FAIL(problem, NOT_FOUND, "there is no secret '%s'", name);
	sql_run(sql, "DELETE FROM wrapped_secrets WHERE name = ?", SQL_VALUES(SQL_TEXT(name)));
	return true;
}

ProtobufCBinaryData secrets_read(struct sql *sql, const char *name, struct arena *arena)
{
	SCOPED_ROW *row = sql_query(sql, "SELECT wrapped FROM wrapped_secrets WHERE name = ?",
				    SQL_VALUES(SQL_TEXT(name)));

	return row ? wrapped_reveal_secret(name, sql_bytes(row, 0), arena)
		   : (ProtobufCBinaryData){ 0 };
}

bool secrets_wrap_old(struct sql *sql, bool *found, struct problem *problem)
{
	SCOPED_ROW *row = sql_query(sql, "SELECT name, value, time FROM secrets", NULL);

	*found = row;
	for (bool more = row; more; more = sql_next(sql, row)) {
		SCOPED_ARENA arena = { .budget = 2 * POLICY_MAX_SECRET };
		const char *name = sql_text(sql, row, 0);
		ProtobufCBinaryData wrapped = wrapped_adopt_secret(name, sql_bytes(row, 1), &arena);

		if (!wrapped.len)
			return FAIL(problem, FAILED, "cannot wrap the secret '%s'", name);
		keep(sql, name, wrapped, sqlite3_column_int64(row, 2));
	}
	/* Without this, SQLite leaves a deleted row's bytes in its page. */
	if (*found)
		sql_script(sql, "PRAGMA secure_delete = ON; DELETE FROM secrets;");
	return sql_succeeded(sql, problem);
}

bool secrets_rewrap(struct sql *sql, struct problem *problem)
{
	SCOPED_ROW *row = sql_query(sql, "SELECT name, wrapped FROM wrapped_secrets", NULL);

	for (bool more = row; more; more = sql_next(sql, row)) {
		SCOPED_ARENA arena = { .budget = 2 * POLICY_MAX_SECRET };
		ProtobufCBinaryData wrapped = arena_copy(&arena, sql_bytes(row, 1));
		const char *name = arena_text(&arena, sql_text(sql, row, 0));

		if (arena.exhausted || !wrapped_rewrap(name, NULL, wrapped))
			return FAIL(problem, FAILED, "cannot wrap the secret '%s' anew",
				    sql_text(sql, row, 0));
		sql_run(sql, "UPDATE wrapped_secrets SET wrapped = ? WHERE name = ?",
			SQL_VALUES(SQL_BLOB(wrapped.data, wrapped.len), SQL_TEXT(name)));
	}
	return true;
}

Citadel__Secrets *secrets_list(struct sql *sql, struct arena *arena)
{
	SCOPED_ROW *row =
		sql_query(sql, "SELECT name, time FROM wrapped_secrets ORDER BY name", NULL);
	Citadel__Secrets *list = arena_message(arena, &citadel__secrets__descriptor);
	Citadel__Secret **items = arena_alloc(arena, POLICY_MAX_SECRETS * sizeof(void *));

	if (!list || !items)
		return NULL;
	list->secrets = items;
	for (bool more = row; more && list->n_secrets < POLICY_MAX_SECRETS;
	     more = sql_next(sql, row)) {
		Citadel__Secret *secret = arena_message(arena, &citadel__secret__descriptor);

		if (!secret)
			return NULL;
		secret->name = arena_text(arena, sql_text(sql, row, 0));
		secret->time = (uint64_t)sqlite3_column_int64(row, 1);
		items[list->n_secrets++] = secret;
	}
	return list;
}
