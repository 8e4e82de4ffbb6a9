/* SPDX-License-Identifier: Apache-2.0 */
/* The keys that `key:` rows name. */
#ifndef CITADEL_COMMON_POLICY_SIGNERS_H
#define CITADEL_COMMON_POLICY_SIGNERS_H

#include "common/policy/policy.h"

/* A number, not 0, for a key that a row on @tag names. It lasts until the next policy_load(). */
uint32_t signer_declare(struct policy *policy, ProtobufCBinaryData key, uint32_t tag);
/* The number of the key that @subject counts as for @tag, or 0. */
uint32_t signer_for(struct policy *policy, const Citadel__Subject *subject, uint32_t tag);

#endif
