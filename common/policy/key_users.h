/* SPDX-License-Identifier: Apache-2.0 */
/* The rows of `signers`: who may have the monitor sign with a key. */
#ifndef CITADEL_COMMON_POLICY_KEY_USERS_H
#define CITADEL_COMMON_POLICY_KEY_USERS_H

#include "common/policy/policy.h"

/* A rule knows its key by a number. */
uint64_t key_name_insert(struct policy *policy, const char *name);
char *key_name_of(struct policy *policy, uint64_t id, struct arena *arena);

struct label;

/* The rule that lets @caller, which has @label, sign with the key; or NULL. */
const struct indexed_rule *key_user_find(struct policy *policy, const Citadel__Subject *caller,
					 const struct label *label, const char *name, uint64_t now);

/* Neither permissive mode nor a trial makes a difference. */
MUST_CHECK bool policy_may_sign(struct policy *policy, const Citadel__Subject *caller,
				const char *key, uint64_t now, struct problem *problem);

#endif
