/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Prepared statements, each kept beside the code that uses it and prepared on first use.
 *
 * Failure is sticky: after one statement fails all find nothing and change nothing, until
 * sql_succeeded() reports it. "No row" may therefore mean "failed", so call sql_succeeded() before
 * acting on any conclusion.
 */
#ifndef CITADEL_COMMON_UTIL_SQL_H
#define CITADEL_COMMON_UTIL_SQL_H

#include <sqlite3.h>

#include "common/util/problem.h"

#define SQL_MAX_STATEMENTS 96

/* Start with { .db = DB }. */
struct sql {
	sqlite3 *db;
	int error;
	size_t count;
	/* Found by address, so a statement's text must be a string literal. */
	const char *texts[SQL_MAX_STATEMENTS];
	sqlite3_stmt *statements[SQL_MAX_STATEMENTS];
};

/* A parameter. Text and bytes are not copied, and must outlive the row. */
struct sql_value {
	int type;
	int64_t number;
	const void *data;
};

#define SQL_INT(value) ((struct sql_value){ SQLITE_INTEGER, (int64_t)(value), NULL })
#define SQL_TEXT(text) ((struct sql_value){ SQLITE_TEXT, -1, text })
#define SQL_BLOB(data, size) ((struct sql_value){ SQLITE_BLOB, (int64_t)(size), data })
#define SQL_VALUES(...) ((const struct sql_value[]){ __VA_ARGS__ })

/* The first row, or NULL. Keep it in a SCOPED_ROW. @values has one for each parameter. */
MUST_CHECK sqlite3_stmt *sql_query(struct sql *sql, const char *text,
				   const struct sql_value *values);
MUST_CHECK bool sql_next(struct sql *sql, sqlite3_stmt *row);
void sql_release(sqlite3_stmt **row);

#define SCOPED_ROW __attribute__((cleanup(sql_release))) sqlite3_stmt

/* The first column of the first row, or 0. */
int64_t sql_number(struct sql *sql, const char *text, const struct sql_value *values);

void sql_run(struct sql *sql, const char *text, const struct sql_value *values);

/* Runs any number of statements that take no parameters, and does not keep them. */
void sql_script(struct sql *sql, const char *text);

/* Columns, valid until the row moves on. Never NULL. */
const char *sql_text(struct sql *sql, sqlite3_stmt *row, int column);
ProtobufCBinaryData sql_bytes(sqlite3_stmt *row, int column);

/* Copies a column, which must have exactly @size bytes. */
void sql_copy(struct sql *sql, sqlite3_stmt *row, int column, void *to, size_t size);

/* Has everything worked since the last call? If not, the caller's own conclusion is void. */
MUST_CHECK bool sql_succeeded(struct sql *sql, struct problem *problem);

void sql_finalize(struct sql *sql);

/*
 * For a connection that may be given somebody else's SQL or schema. Leaves it only the modules of
 * virtual tables that @kept names, in a list that ends with NULL. Returns one of SQLite's codes.
 */
MUST_CHECK int sql_drop_extensions(sqlite3 *db, const char **kept);

#endif
