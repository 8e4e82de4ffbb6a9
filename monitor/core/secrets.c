// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/secrets.h"

#include "common/rows/limits.h"

bool secrets_set(struct sql *sql, const char *name, ProtobufCBinaryData value, uint64_t now,
		 struct problem *problem)
{
	if (sql_number(sql, "SELECT count(*) FROM secrets WHERE name != ?",
		       SQL_VALUES(SQL_TEXT(name))) >= POLICY_MAX_SECRETS)
		return FAIL(problem, LIMIT, "there are %d secrets already; remove one first",
			    POLICY_MAX_SECRETS);
	sql_run(sql, "INSERT OR REPLACE INTO secrets VALUES (?, ?, ?)",
		SQL_VALUES(SQL_TEXT(name), SQL_BLOB(value.data, value.len), SQL_INT(now)));
	return true;
}

bool secrets_remove(struct sql *sql, const char *name, struct problem *problem)
{
	if (!sql_number(sql, "SELECT 1 FROM secrets WHERE name = ?", SQL_VALUES(SQL_TEXT(name))))
		return FAIL(problem, NOT_FOUND, "there is no secret '%s'", name);
	sql_run(sql, "DELETE FROM secrets WHERE name = ?", SQL_VALUES(SQL_TEXT(name)));
	return true;
}

ProtobufCBinaryData secrets_read(struct sql *sql, const char *name, struct arena *arena)
{
	SCOPED_ROW *row = sql_query(sql, "SELECT value FROM secrets WHERE name = ?",
				    SQL_VALUES(SQL_TEXT(name)));

	return row ? arena_copy(arena, sql_bytes(row, 0)) : (ProtobufCBinaryData){ 0 };
}

Citadel__Secrets *secrets_list(struct sql *sql, struct arena *arena)
{
	SCOPED_ROW *row = sql_query(sql, "SELECT name, time FROM secrets ORDER BY name", NULL);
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
