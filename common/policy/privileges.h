/* SPDX-License-Identifier: Apache-2.0 */
/* What a process holds by a rule, as a tag's creator, or by delegation. */
#ifndef CITADEL_COMMON_POLICY_PRIVILEGES_H
#define CITADEL_COMMON_POLICY_PRIVILEGES_H

#include "common/policy/rules.h"
#include "common/policy/tag_set.h"

MUST_CHECK bool power_from_word(const char *word, enum power *power, struct problem *problem);
bool privilege_is_held(struct policy *policy, const Citadel__Subject *subject, uint32_t tag,
		       enum power power, uint64_t now);
/* @context starts the refusal, if the need for the privilege is not plain. */
MUST_CHECK bool privilege_require(struct policy *policy, const Citadel__Subject *subject,
				  uint32_t tag, enum power power, uint64_t now, const char *context,
				  struct problem *problem);
/* Requires `remove` on each secrecy tag that @has has and @lacks lacks. */
MUST_CHECK bool privilege_to_let_out(struct policy *policy, const Citadel__Subject *subject,
				     const struct label *has, const struct label *lacks,
				     uint64_t now, const char *context, struct problem *problem);

#endif
