/* SPDX-License-Identifier: Apache-2.0 */
/* The labels that a backup and a restore are granted. Neither needs a privilege. */
#ifndef CITADEL_COMMON_POLICY_BACKUPS_H
#define CITADEL_COMMON_POLICY_BACKUPS_H

#include "common/policy/policy.h"

/* The label under which @caller may read files for an archive. */
MUST_CHECK bool policy_reader(struct policy *policy, const Citadel__Subject *caller,
			      const Citadel__ReaderCall *call, uint64_t now,
			      struct policy_label_id *label, struct problem *problem);

/* One step of a restore, whose order has been verified. */
struct restore_step {
	Citadel__RestoreStep step;
	/* The restore's own tag, and the `tags` of its order. Not for a check. */
	const char *tag;
	const Citadel__Label *allowed;
	/* From the call, and the label of the file in question. */
	const Citadel__Label *names;
	ProtobufCBinaryData object;
};

/* The label that the step leads to, unless it is a check. */
MUST_CHECK bool policy_restore(struct policy *policy, const struct restore_step *step,
			       struct policy_label_id *label, struct problem *problem);

#endif
