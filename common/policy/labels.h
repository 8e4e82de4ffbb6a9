/* SPDX-License-Identifier: Apache-2.0 */
/* Labels and their ids, which outlast any one policy. */
#ifndef CITADEL_COMMON_POLICY_LABELS_H
#define CITADEL_COMMON_POLICY_LABELS_H

#include "common/policy/policy.h"
#include "common/policy/tag_set.h"

MUST_CHECK bool label_read(struct policy *policy, ProtobufCBinaryData id, struct label *label,
			   struct problem *problem);
/* Would label_identify() succeed? */
MUST_CHECK bool label_is_available(struct policy *policy, const struct label *label, int64_t maker,
				   struct problem *problem);
/* The id of @label, made if it is new. */
MUST_CHECK bool label_identify(struct policy *policy, const struct label *label, int64_t maker,
			       struct policy_label_id *id, struct problem *problem);
/* Check @arena->exhausted afterwards. */
Citadel__Label *label_names(struct policy *policy, const struct label *label, struct arena *arena);

#endif
