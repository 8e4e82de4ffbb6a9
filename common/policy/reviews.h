/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What the rows of `reviews` make of a submission, whose frozen copy has the label @file. A user is
 * known here by their account, so that their subordinate ids are no further users.
 */
#ifndef CITADEL_COMMON_POLICY_REVIEWS_H
#define CITADEL_COMMON_POLICY_REVIEWS_H

#include "common/policy/policy.h"

/* Each as they were when they approved, and no two of one account. */
struct approvers {
	size_t count;
	const Citadel__Subject *subjects[POLICY_MAX_APPROVALS];
};

/* May @caller, who @has so many submissions, make another? */
MUST_CHECK bool policy_submit(struct policy *policy, const Citadel__Subject *caller,
			      ProtobufCBinaryData file, int64_t has, uint64_t now,
			      struct problem *problem);

/* Does a row name @subject for any of the secrecy tags? */
bool policy_is_reviewer(struct policy *policy, const Citadel__Subject *subject,
			ProtobufCBinaryData file);

/* Fills in the tallies of @submission. */
MUST_CHECK bool policy_tally(struct policy *policy, ProtobufCBinaryData file,
			     const struct approvers *approvers, Citadel__Submission *submission,
			     struct arena *arena, struct problem *problem);

#endif
