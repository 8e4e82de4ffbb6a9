/* SPDX-License-Identifier: Apache-2.0 */
/* Which paths each user's rows name. */
#ifndef CITADEL_COMMON_POLICY_NAMED_H
#define CITADEL_COMMON_POLICY_NAMED_H

#include "common/policy/policy.h"

/* Does nothing if @path is empty. */
void named_insert(struct policy *policy, const Citadel__Who *who, const char *path);

#endif
