/* SPDX-License-Identifier: Apache-2.0 */
/* Each user may make only so many labels, tags and submissions. */
#ifndef CITADEL_COMMON_POLICY_QUOTAS_H
#define CITADEL_COMMON_POLICY_QUOTAS_H

#include "common/policy/policy.h"

/* The user whose quotas @subject counts against. It gives no privilege. */
static inline uint32_t account_of(const Citadel__Subject *subject)
{
	return subject->account ? subject->account : subject->uid;
}

/* Who a new label is counted against: an account, with this added for its labelled processes. */
#define MAKER_LABELLED ((int64_t)1 << 32)
#define MAKER_OWNER (-1)

static inline int64_t maker_of(const Citadel__Subject *subject)
{
	return account_of(subject) + (subject->label.len ? MAKER_LABELLED : 0);
}

MUST_CHECK bool quota_allows_label(struct policy *policy, int64_t maker, struct problem *problem);
MUST_CHECK bool quota_allows_tag(struct policy *policy, uint32_t account, struct problem *problem);
MUST_CHECK bool quota_allows_submission(struct policy *policy, uint32_t account, int64_t has,
					struct problem *problem);

#endif
