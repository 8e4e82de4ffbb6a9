/* SPDX-License-Identifier: Apache-2.0 */
/* A verdict with all that it rests on, for the files that explain it. */
#ifndef CITADEL_COMMON_POLICY_DECIDE_H
#define CITADEL_COMMON_POLICY_DECIDE_H

#include "common/policy/index.h"
#include "common/policy/policy.h"
#include "common/policy/tag_set.h"

/* What an operation needs beyond the flow rule. */
enum need {
	/* A rule can meet these. */
	NEED_RELEASE,
	NEED_ENDORSEMENT,
	NEED_AUTOMATIC,
	/* No rule meets these: the subject must have the tag already. */
	NEED_INTEGRITY,
	NEED_SECRECY,
};

struct finding {
	enum need need;
	uint32_t tag;
	/* The rule that meets the need, or NULL. */
	const struct indexed_rule *rule;
};

struct judgement {
	struct label subject;
	struct label object;
	/* The subject's label after a READ or LOOKUP, or the new object's after a CREATE. */
	struct label next;
	/* @next would have too many tags. */
	bool overflow;
	/* Two tags that @next must not hold together, or zeros. */
	uint32_t conflict[2];
	size_t count;
	struct finding findings[2 * POLICY_MAX_LABEL_TAGS];
};

/* Reads the labels of @question into @judgement. Fails if it is malformed or one is unknown. */
MUST_CHECK bool judge_prepare(struct policy *policy, const Citadel__Question *question,
			      struct judgement *judgement, struct problem *problem);

/* The verdict when enforcing, with all that it rests on. Decisions and explanations share it. */
Citadel__Verdict judge(struct policy *policy, const Citadel__Question *question, uint64_t now,
		       struct judgement *judgement);

/*
 * After judge() has refused: the verdict if each need that no rule meets is waived by a trial. As
 * in permissive mode, a tag that is waived is neither taken on nor left off a new file.
 */
Citadel__Verdict judge_trials(struct policy *policy, const Citadel__Question *question,
			      uint64_t now, struct judgement *judgement);

/* The rule that meets @finding's need at @now, or NULL. */
const struct indexed_rule *judge_find_rule(struct policy *policy, const Citadel__Question *question,
					   const struct finding *finding, uint64_t now);

#endif
