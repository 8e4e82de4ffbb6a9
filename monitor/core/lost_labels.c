// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/lost_labels.h"

#include "common/policy/quotas.h"

/* Root's has room beside these. */
#define MAX_USERS 31

void lost_labels_note(struct sql *sql, const Citadel__Refusal *refusal)
{
	sql_run(sql,
		"INSERT OR IGNORE INTO lost_labels SELECT ?1, ?2, ifnull(substr(?3, 1, 16), x''),"
		" ifnull(substr(?4, 1, 320), x'')"
		" WHERE NOT ?1 OR (SELECT count(*) FROM lost_labels WHERE account) < ?5",
		SQL_VALUES(SQL_INT(account_of(refusal->question->subject)), SQL_INT(refusal->time),
			   SQL_BLOB(refusal->command.data, refusal->command.len),
			   SQL_BLOB(refusal->object.data, refusal->object.len),
			   SQL_INT(MAX_USERS)));
}

void lost_labels_clear(struct sql *sql)
{
	sql_run(sql, "DELETE FROM lost_labels", NULL);
}

void lost_labels_list(struct sql *sql, const Citadel__Relay *relay, Citadel__MonitorStatus *status,
		      struct arena *arena)
{
	SCOPED_ROW *row = sql_query(
		sql, "SELECT account, time, command, path FROM lost_labels WHERE ? OR account = ?",
		SQL_VALUES(SQL_INT(relay->admin), SQL_INT(account_of(relay->caller))));

	status->lost_labels = arena_alloc(arena, (MAX_USERS + 1) * sizeof(void *));
	for (bool more = row; more && status->n_lost_labels <= MAX_USERS;
	     more = sql_next(sql, row)) {
		Citadel__LostLabel *lost = arena_message(arena, &citadel__lost_label__descriptor);

		if (!lost || !status->lost_labels)
			return;
		lost->uid = (uint32_t)sqlite3_column_int64(row, 0);
		lost->time = (uint64_t)sqlite3_column_int64(row, 1);
		lost->command = arena_copy(arena, sql_bytes(row, 2));
		lost->path = arena_copy(arena, sql_bytes(row, 3));
		status->lost_labels[status->n_lost_labels++] = lost;
	}
}
