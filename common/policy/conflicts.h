/* SPDX-License-Identifier: Apache-2.0 */
/* Pairs of tags that no label may hold together. */
#ifndef CITADEL_COMMON_POLICY_CONFLICTS_H
#define CITADEL_COMMON_POLICY_CONFLICTS_H

#include "common/policy/policy.h"
#include "common/policy/tag_set.h"

void conflict_insert(struct policy *policy, uint32_t one, uint32_t other, const char *because);
/* Finds two tags of @label that conflict, the lower first. */
bool conflict_find(struct policy *policy, const struct label *label, uint32_t pair[2]);

#endif
