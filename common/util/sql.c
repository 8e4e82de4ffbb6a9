// SPDX-License-Identifier: Apache-2.0
#include "common/util/sql.h"

#include <string.h>

static sqlite3_stmt *prepare(struct sql *sql, const char *text)
{
	for (size_t i = 0; i < sql->count; i++)
		if (sql->texts[i] == text)
			return sql->statements[i];
	sql->error = sql->count == SQL_MAX_STATEMENTS
			     ? SQLITE_FULL
			     : sqlite3_prepare_v3(sql->db, text, -1, SQLITE_PREPARE_PERSISTENT,
						  &sql->statements[sql->count], NULL);
	if (sql->error)
		return NULL;
	sql->texts[sql->count] = text;
	return sql->statements[sql->count++];
}

static int bind(sqlite3_stmt *statement, int index, const struct sql_value *value)
{
	if (value->type == SQLITE_INTEGER)
		return sqlite3_bind_int64(statement, index, value->number);
	if (value->type == SQLITE_TEXT)
		return sqlite3_bind_text(statement, index, value->data, -1, SQLITE_STATIC);
	/* A NULL pointer would bind NULL rather than no bytes. */
	return sqlite3_bind_blob64(statement, index, value->data ? value->data : "",
				   (sqlite3_uint64)value->number, SQLITE_STATIC);
}

sqlite3_stmt *sql_query(struct sql *sql, const char *text, const struct sql_value *values)
{
	sqlite3_stmt *statement = sql->error ? NULL : prepare(sql, text);
	int count = statement ? sqlite3_bind_parameter_count(statement) : 0;

	for (int i = 0; i < count && !sql->error; i++)
		sql->error = bind(statement, i + 1, &values[i]);
	if (sql_next(sql, statement))
		return statement;
	sql_release(&statement);
	return NULL;
}

bool sql_next(struct sql *sql, sqlite3_stmt *row)
{
	int result = sql->error ? sql->error : sqlite3_step(row);

	if (result != SQLITE_ROW && result != SQLITE_DONE)
		sql->error = result;
	return result == SQLITE_ROW;
}

void sql_release(sqlite3_stmt **row)
{
	sqlite3_reset(*row);
}

int64_t sql_number(struct sql *sql, const char *text, const struct sql_value *values)
{
	SCOPED_ROW *row = sql_query(sql, text, values);

	return row ? sqlite3_column_int64(row, 0) : 0;
}

void sql_run(struct sql *sql, const char *text, const struct sql_value *values)
{
	(void)sql_number(sql, text, values);
}

void sql_script(struct sql *sql, const char *text)
{
	if (!sql->error)
		sql->error = sqlite3_exec(sql->db, text, NULL, NULL, NULL);
}

const char *sql_text(struct sql *sql, sqlite3_stmt *row, int column)
{
	const char *text = (const char *)sqlite3_column_text(row, column);

	if (!text)
		sql->error = SQLITE_NOMEM;
	return text ? text : "";
}

ProtobufCBinaryData sql_bytes(sqlite3_stmt *row, int column)
{
	const void *data = sqlite3_column_blob(row, column);

	if (!data)
		return (ProtobufCBinaryData){ 0, (uint8_t *)"" };
	return (ProtobufCBinaryData){ (size_t)sqlite3_column_bytes(row, column), (uint8_t *)data };
}

void sql_copy(struct sql *sql, sqlite3_stmt *row, int column, void *to, size_t size)
{
	ProtobufCBinaryData bytes = sql_bytes(row, column);

	if (bytes.len == size)
		memcpy(to, bytes.data, size);
	else
		sql->error = SQLITE_CORRUPT;
}

bool sql_succeeded(struct sql *sql, struct problem *problem)
{
	int error = sql->error;

	sql->error = SQLITE_OK;
	return !error || FAIL(problem, FAILED, "the database failed: %s", sqlite3_errstr(error));
}

void sql_finalize(struct sql *sql)
{
	while (sql->count)
		sqlite3_finalize(sql->statements[--sql->count]);
}

static void refuse_call(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	(void)count;
	(void)arguments;
	sqlite3_result_error(context, "extensions are turned off", -1);
}

int sql_drop_extensions(sqlite3 *db, const char **kept)
{
	/*
	 * These use memory that goes with their modules, and one takes a pointer as its argument.
	 * An authorizer cannot stop them, since none is asked about a DEFAULT or a stored CHECK.
	 */
	static const struct {
		const char *name;
		int arguments;
	} unsafe[] = { { "fts3_tokenizer", 1 }, { "fts3_tokenizer", 2 }, { "fts5_locale", 2 } };
	int result = SQLITE_OK;

	for (size_t i = 0; result == SQLITE_OK && i < ARRAY_SIZE(unsafe); i++)
		result = sqlite3_create_function(db, unsafe[i].name, unsafe[i].arguments,
						 SQLITE_UTF8, NULL, refuse_call, NULL, NULL);
	return result == SQLITE_OK ? sqlite3_drop_modules(db, kept) : result;
}
