// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/binding_row.h"

#define WHOLE(member) SQL_BLOB(&(member), sizeof(member))

struct binding_row binding_row_read(struct sql *sql)
{
	SCOPED_ROW *found = sql_query(sql,
				      "SELECT bound, tpm, name, secret, step, changes, last_act,"
				      " covered, open_until, void_until FROM binding",
				      NULL);
	struct binding_row row = { .exists = found };

	if (!found)
		return row;
	row.bound = sqlite3_column_int(found, 0);
	sql_copy(sql, found, 1, row.tpm, sizeof(row.tpm));
	sql_copy(sql, found, 2, &row.index.name, sizeof(row.index.name));
	sql_copy(sql, found, 3, row.index.secret, sizeof(row.index.secret));
	sql_copy(sql, found, 4, &row.step, sizeof(row.step));
	row.changes = (uint64_t)sqlite3_column_int64(found, 5);
	row.last_act = (uint64_t)sqlite3_column_int64(found, 6);
	row.covered = (uint64_t)sqlite3_column_int64(found, 7);
	row.open_until = (uint64_t)sqlite3_column_int64(found, 8);
	row.void_until = (uint64_t)sqlite3_column_int64(found, 9);
	return row;
}

void binding_row_write(struct sql *sql, const struct binding_row *row)
{
	sql_run(sql, "INSERT OR REPLACE INTO binding VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		SQL_VALUES(SQL_INT(row->bound), WHOLE(row->tpm), WHOLE(row->index.name),
			   WHOLE(row->index.secret), WHOLE(row->step), SQL_INT(row->changes),
			   SQL_INT(row->last_act), SQL_INT(row->covered), SQL_INT(row->open_until),
			   SQL_INT(row->void_until)));
}
