// SPDX-License-Identifier: Apache-2.0
#include "monitor/store/rows.h"

#include <stddef.h>

/* For each table, the statement that reads it and the one that fills it. */
static const char statements[] =
	"SELECT printf('SELECT %s FROM main.%s', group_concat(c.name), t.name),"
	" printf('INSERT INTO main.%s (%s) VALUES (%s)', t.name, group_concat(c.name),"
	" group_concat('?'))"
	" FROM main.sqlite_schema AS t, pragma_table_info(t.name) AS c"
	" WHERE t.type = 'table' GROUP BY t.name";

static int copy_row(sqlite3_stmt *insert, sqlite3_stmt *row)
{
	int result = SQLITE_OK;

	for (int i = 0; result == SQLITE_OK && i < sqlite3_column_count(row); i++)
		result = sqlite3_bind_value(insert, i + 1, sqlite3_column_value(row, i));
	if (result != SQLITE_OK)
		return result;
	sqlite3_step(insert);
	return sqlite3_reset(insert);
}

static int copy_table(sqlite3 *to, sqlite3 *from, sqlite3_stmt *texts)
{
	const char *reading = (const char *)sqlite3_column_text(texts, 0);
	const char *writing = (const char *)sqlite3_column_text(texts, 1);
	sqlite3_stmt *row = NULL, *insert = NULL;
	int result = sqlite3_prepare_v2(from, reading, -1, &row, NULL);

	if (result == SQLITE_OK)
		result = sqlite3_prepare_v2(to, writing, -1, &insert, NULL);
	while (result == SQLITE_OK && (result = sqlite3_step(row)) == SQLITE_ROW)
		result = copy_row(insert, row);
	sqlite3_finalize(insert);
	sqlite3_finalize(row);
	return result == SQLITE_DONE ? SQLITE_OK : result;
}

int rows_copy(sqlite3 *to, sqlite3 *from)
{
	sqlite3_stmt *texts = NULL;
	int result = sqlite3_prepare_v2(to, statements, -1, &texts, NULL);

	while (result == SQLITE_OK && (result = sqlite3_step(texts)) == SQLITE_ROW)
		result = copy_table(to, from, texts);
	sqlite3_finalize(texts);
	return result == SQLITE_DONE ? SQLITE_OK : result;
}
