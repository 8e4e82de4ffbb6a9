// SPDX-License-Identifier: Apache-2.0
/*
 * With a large policy, a decision mostly waits for memory: for a label, then for where the rules on
 * its tags are, then for those. Here each step is begun for many questions, so that the waits
 * overlap. Nothing is changed, and no answer depends on it.
 */
#include "monitor/policy/model.h"

enum warming {
	WARM_LABELS,
	WARM_TAGS,
	WARM_RULES
};

static void warm_label(struct policy *policy, ProtobufCBinaryData id, enum warming step)
{
	struct label label;

	if (id.len != POLICY_LABEL_ID_SIZE)
		return;
	if (step == WARM_LABELS) {
		cache_warm_label(policy->cache, id.data);
		return;
	}
	if (!cache_get_label(policy->cache, id.data, &label))
		return;
	for (size_t i = 0; i < label.count; i++) {
		if (step == WARM_TAGS)
			cache_warm_tag(policy->cache, label.tags[i]);
		index_warm_tag(&policy->index, label.tags[i], step == WARM_RULES);
	}
}

static void warm(struct policy *policy, const Citadel__Question *question, enum warming step)
{
	warm_label(policy, question->subject->label, step);
	warm_label(policy, question->object, step);
	if (step == WARM_TAGS)
		return;
	index_warm_path(&policy->index, question->subject->program, step == WARM_RULES);
	if (question->place && question->place->n_anchors)
		index_warm_path(&policy->index, question->place->anchors[0], step == WARM_RULES);
}

void policy_expect(struct policy *policy, Citadel__KernelRecord *const *records, size_t count)
{
	for (enum warming step = WARM_LABELS; step <= WARM_RULES; step++)
		for (size_t i = 0; i < count; i++)
			if (records[i]->record_case == CITADEL__KERNEL_RECORD__RECORD_QUESTION &&
			    records[i]->question->subject)
				warm(policy, records[i]->question, step);
}
