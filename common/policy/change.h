/* SPDX-License-Identifier: Apache-2.0 */
/* Building a label from names, for the other files that grant one. */
#ifndef CITADEL_COMMON_POLICY_CHANGE_H
#define CITADEL_COMMON_POLICY_CHANGE_H

#include "common/policy/policy.h"
#include "common/policy/tag_set.h"

/* Always fails. */
bool too_many_tags(struct problem *problem);
/* Adds to @label the tags that @names has, if it is not NULL. Each must be of the kind named. */
MUST_CHECK bool add_exactly(struct policy *policy, const Citadel__Label *names, struct label *label,
			    struct problem *problem);
MUST_CHECK bool check_conflicts(struct policy *policy, const struct label *label,
				struct problem *problem);

#endif
