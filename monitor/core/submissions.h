/* SPDX-License-Identifier: Apache-2.0 */
/* The store's submissions and their approvals. Check sql_succeeded() afterwards. */
#ifndef CITADEL_MONITOR_CORE_SUBMISSIONS_H
#define CITADEL_MONITOR_CORE_SUBMISSIONS_H

#include "common/formats/frozen.h"
#include "common/policy/reviews.h"
#include "common/util/sql.h"

#define SUBMISSION_STATE(name) CITADEL__SUBMISSION_STATE__SUBMISSION_STATE_##name

/* Its bytes and subjects are in the arena that it was read with. */
struct submission {
	uint64_t position;
	ProtobufCBinaryData id;
	/* Of the frozen copy. */
	ProtobufCBinaryData label, digest;
	Citadel__SubmissionState state;
	/* It is published, but its files may not have been written, so that can be done again. */
	bool unfinished;
	/* Accounts. */
	uint32_t submitter, closer;
	uint64_t time, expires;
	struct approvers approvers;
	uint64_t approved_at[POLICY_MAX_APPROVALS];
};

/* Each returns false if there is no such submission. The second finds the next after @position. */
bool submissions_find(struct sql *sql, ProtobufCBinaryData id, uint64_t now, struct arena *arena,
		      struct submission *found);
bool submissions_next(struct sql *sql, uint64_t position, uint64_t now, struct arena *arena,
		      struct submission *found);

int64_t submissions_count(struct sql *sql, uint32_t submitter);

/* At the limit, it makes room by forgetting those that have expired. */
MUST_CHECK bool submissions_add(struct sql *sql, const struct submission *submission,
				struct problem *problem);

/* In place of any earlier approval by that user. */
void submissions_approve(struct sql *sql, ProtobufCBinaryData id, const Citadel__Subject *approver,
			 uint64_t now, struct arena *arena);
/* Closes it as published and unfinished. */
void submissions_let_out(struct sql *sql, ProtobufCBinaryData id, uint32_t publisher);
void submissions_close(struct sql *sql, ProtobufCBinaryData id, Citadel__SubmissionState state,
		       uint32_t closer);
void submissions_forget(struct sql *sql, ProtobufCBinaryData id);

#endif
