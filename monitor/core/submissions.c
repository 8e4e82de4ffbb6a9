// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/submissions.h"

#include "common/policy/quotas.h"

#define SELECT "SELECT position, id, label, digest, state, submitter, closer, time, expires"
/* In the column `state`, beside the values of SubmissionState. */
#define UNFINISHED (-1)
#define BYTES(bytes) SQL_BLOB((bytes).data, (bytes).len)

static void read_approvals(struct sql *sql, struct arena *arena, struct submission *submission)
{
	SCOPED_ROW *row = sql_query(
		sql,
		"SELECT subject, time FROM approvals WHERE submission = ? ORDER BY time, account",
		SQL_VALUES(BYTES(submission->id)));
	struct approvers *approvers = &submission->approvers;

	for (bool more = row; more && approvers->count < POLICY_MAX_APPROVALS;
	     more = sql_next(sql, row)) {
		const Citadel__Subject *subject =
			arena_unpack(arena, &citadel__subject__descriptor, sql_bytes(row, 0));

		if (!subject)
			return;
		submission->approved_at[approvers->count] = (uint64_t)sqlite3_column_int64(row, 1);
		approvers->subjects[approvers->count++] = subject;
	}
}

static bool read_row(struct sql *sql, sqlite3_stmt *row, uint64_t now, struct arena *arena,
		     struct submission *found)
{
	if (!row)
		return false;
	*found = (struct submission){
		.position = (uint64_t)sqlite3_column_int64(row, 0),
		.id = arena_copy(arena, sql_bytes(row, 1)),
		.label = arena_copy(arena, sql_bytes(row, 2)),
		.digest = arena_copy(arena, sql_bytes(row, 3)),
		.state = sqlite3_column_int(row, 4),
		.submitter = (uint32_t)sqlite3_column_int64(row, 5),
		.closer = (uint32_t)sqlite3_column_int64(row, 6),
		.time = (uint64_t)sqlite3_column_int64(row, 7),
		.expires = (uint64_t)sqlite3_column_int64(row, 8),
	};
	if (found->state == SUBMISSION_STATE(OPEN) && now >= found->expires)
		found->state = SUBMISSION_STATE(EXPIRED);
	if (sqlite3_column_int(row, 4) == UNFINISHED) {
		found->state = SUBMISSION_STATE(PUBLISHED);
		found->unfinished = now < found->expires;
	}
	read_approvals(sql, arena, found);
	return !arena->exhausted;
}

bool submissions_find(struct sql *sql, ProtobufCBinaryData id, uint64_t now, struct arena *arena,
		      struct submission *found)
{
	SCOPED_ROW *row =
		sql_query(sql, SELECT " FROM submissions WHERE id = ?", SQL_VALUES(BYTES(id)));

	return read_row(sql, row, now, arena, found);
}

bool submissions_next(struct sql *sql, uint64_t position, uint64_t now, struct arena *arena,
		      struct submission *found)
{
	SCOPED_ROW *row =
		sql_query(sql, SELECT " FROM submissions WHERE position > ? ORDER BY position",
			  SQL_VALUES(SQL_INT(position)));

	return read_row(sql, row, now, arena, found);
}

int64_t submissions_count(struct sql *sql, uint32_t submitter)
{
	return sql_number(sql, "SELECT count(*) FROM submissions WHERE submitter = ?",
			  SQL_VALUES(SQL_INT(submitter)));
}

static bool is_full(struct sql *sql)
{
	return sql_number(sql, "SELECT count(*) FROM submissions", NULL) >= POLICY_MAX_SUBMISSIONS;
}

static void drop_stray_approvals(struct sql *sql)
{
	sql_run(sql, "DELETE FROM approvals WHERE submission NOT IN (SELECT id FROM submissions)",
		NULL);
}

bool submissions_add(struct sql *sql, const struct submission *submission, struct problem *problem)
{
	if (is_full(sql)) {
		sql_run(sql, "DELETE FROM submissions WHERE expires <= ?",
			SQL_VALUES(SQL_INT(submission->time)));
		drop_stray_approvals(sql);
	}
	if (is_full(sql))
		return FAIL(problem, LIMIT, "the monitor holds %d submissions, which is the limit",
			    POLICY_MAX_SUBMISSIONS);
	sql_run(sql, "INSERT INTO submissions VALUES (NULL, ?, ?, ?, ?, ?, ?, 0, 0)",
		SQL_VALUES(BYTES(submission->id), SQL_INT(submission->submitter),
			   BYTES(submission->label), BYTES(submission->digest),
			   SQL_INT(submission->time), SQL_INT(submission->expires)));
	return true;
}

void submissions_approve(struct sql *sql, ProtobufCBinaryData id, const Citadel__Subject *approver,
			 uint64_t now, struct arena *arena)
{
	Citadel__Subject kept = CITADEL__SUBJECT__INIT;
	uint8_t *packed;

	kept.uid = account_of(approver);
	kept.gid = approver->gid;
	kept.n_groups = approver->n_groups;
	kept.groups = approver->groups;
	packed = arena_alloc(arena, citadel__subject__get_packed_size(&kept) + 1);
	if (packed)
		sql_run(sql, "INSERT OR REPLACE INTO approvals VALUES (?, ?, ?, ?)",
			SQL_VALUES(BYTES(id), SQL_INT(kept.uid),
				   SQL_BLOB(packed, citadel__subject__pack(&kept, packed)),
				   SQL_INT(now)));
}

static void set_state(struct sql *sql, ProtobufCBinaryData id, int state, uint32_t closer)
{
	sql_run(sql, "UPDATE submissions SET state = ?, closer = ? WHERE id = ?",
		SQL_VALUES(SQL_INT(state), SQL_INT(closer), BYTES(id)));
}

void submissions_let_out(struct sql *sql, ProtobufCBinaryData id, uint32_t publisher)
{
	set_state(sql, id, UNFINISHED, publisher);
}

void submissions_close(struct sql *sql, ProtobufCBinaryData id, Citadel__SubmissionState state,
		       uint32_t closer)
{
	set_state(sql, id, (int)state, closer);
}

void submissions_forget(struct sql *sql, ProtobufCBinaryData id)
{
	sql_run(sql, "DELETE FROM submissions WHERE id = ?", SQL_VALUES(BYTES(id)));
	drop_stray_approvals(sql);
}
