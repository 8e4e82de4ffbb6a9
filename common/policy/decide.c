// SPDX-License-Identifier: Apache-2.0
/* Whether data may flow. */
#include "common/policy/decide.h"

#include "common/policy/conflicts.h"
#include "common/policy/internal.h"
#include "common/policy/labels.h"
#include "common/policy/quotas.h"
#include "common/policy/rules.h"

#define READ CITADEL__OPERATION__OPERATION_READ
#define WRITE CITADEL__OPERATION__OPERATION_WRITE
#define LOOKUP CITADEL__OPERATION__OPERATION_LOOKUP
#define CREATE CITADEL__OPERATION__OPERATION_CREATE
#define HOLD CITADEL__OPERATION__OPERATION_HOLD
#define JOIN CITADEL__OPERATION__OPERATION_JOIN

#define REFUSE CITADEL__VERDICT__VERDICT_REFUSE
#define ALLOW CITADEL__VERDICT__VERDICT_ALLOW
#define TAINT CITADEL__VERDICT__VERDICT_TAINT

static bool flows(const struct label *from, const struct label *to)
{
	return label_within(from, to, false) && label_within(to, from, true);
}

static uint32_t unconditional(const struct label *subject, const struct label *object)
{
	uint32_t operations = 0;

	if (flows(object, subject))
		operations |= 1U << READ;
	/* The directory has every secrecy tag of the subject, so the new object keeps them all. */
	if (flows(subject, object))
		operations |= 1U << WRITE | 1U << CREATE;
	if (label_within(object, subject, false))
		operations |= 1U << LOOKUP | 1U << HOLD;
	return operations;
}

static bool is_well_formed(const Citadel__Question *question)
{
	const Citadel__Destination *destination = question->destination;

	if (!question->subject || question->operation < READ || question->operation > JOIN)
		return false;
	return !destination ||
	       (destination->port <= UINT16_MAX &&
		((destination->kind != CITADEL__DESTINATION_KIND__DESTINATION_KIND_CONNECT &&
		  !is_loopback(destination)) ||
		 destination->address.len == 16));
}

bool judge_prepare(struct policy *policy, const Citadel__Question *question,
		   struct judgement *judgement, struct problem *problem)
{
	if (!is_well_formed(question))
		return FAIL(problem, INVALID, "the question is malformed");
	if (!label_read(policy, question->subject->label, &judgement->subject, problem))
		return FAIL(problem, NOT_FOUND, "the process's label is unknown to this monitor");
	if (!label_read(policy, question->object, &judgement->object, problem))
		return FAIL(problem, NOT_FOUND, "the object's label is unknown to this monitor");
	return true;
}

const struct indexed_rule *judge_find_rule(struct policy *policy, const Citadel__Question *question,
					   const struct finding *finding, uint64_t now)
{
	if (finding->need == NEED_AUTOMATIC)
		return rule_find_grant(policy, question->subject, finding->tag, POWER_AUTOMATIC,
				       now);
	if (finding->need == NEED_RELEASE || finding->need == NEED_ENDORSEMENT)
		return rule_find_exception(policy, question->subject, finding->tag,
					   question->destination, now);
	return NULL;
}

/* Notes @need for each tag, of the kind that the need is about, that @has has and @lacks lacks. */
static void note_needs(struct judgement *judgement, enum need need, const struct label *has,
		       const struct label *lacks)
{
	bool integrity = need == NEED_ENDORSEMENT || need == NEED_INTEGRITY;

	for (size_t i = 0; i < has->count; i++)
		if (is_integrity(has->tags[i]) == integrity && !label_has(lacks, has->tags[i]))
			judgement->findings[judgement->count++] =
				(struct finding){ .need = need, .tag = has->tags[i] };
}

static void note_all_needs(struct judgement *judgement, Citadel__Operation operation)
{
	const struct label *subject = &judgement->subject;
	const struct label *object = &judgement->object;

	judgement->count = 0;
	if (operation == WRITE || operation == CREATE) {
		note_needs(judgement, NEED_RELEASE, subject, object);
		note_needs(judgement, NEED_INTEGRITY, object, subject);
	}
	if (operation == READ || operation == LOOKUP)
		note_needs(judgement, NEED_AUTOMATIC, object, subject);
	if (operation == READ)
		note_needs(judgement, NEED_ENDORSEMENT, subject, object);
	if (operation == HOLD)
		note_needs(judgement, NEED_SECRECY, object, subject);
}

/* Takes each need that no rule meets as @waived, or else as if one did. */
static Citadel__Verdict conclude(struct policy *policy, Citadel__Operation operation, bool waived,
				 struct judgement *judgement)
{
	bool taints = false;
	bool met = true;

	judgement->next = judgement->subject;
	judgement->overflow = false;
	judgement->conflict[0] = judgement->conflict[1] = 0;
	for (size_t i = 0; i < judgement->count; i++) {
		const struct finding *finding = &judgement->findings[i];

		if (waived && !finding->rule)
			continue;
		met = met && finding->rule;
		if (finding->need == NEED_RELEASE && operation == CREATE)
			label_remove(&judgement->next, finding->tag);
		if (finding->need == NEED_AUTOMATIC) {
			taints = true;
			judgement->overflow |= !label_add(&judgement->next, finding->tag);
		}
	}
	if (taints && conflict_find(policy, &judgement->next, judgement->conflict))
		return REFUSE;
	if (!met || judgement->overflow)
		return REFUSE;
	return taints ? TAINT : ALLOW;
}

Citadel__Verdict judge(struct policy *policy, const Citadel__Question *question, uint64_t now,
		       struct judgement *judgement)
{
	note_all_needs(judgement, question->operation);
	for (size_t i = 0; i < judgement->count; i++)
		judgement->findings[i].rule =
			judge_find_rule(policy, question, &judgement->findings[i], now);
	return conclude(policy, question->operation, false, judgement);
}

Citadel__Verdict judge_trials(struct policy *policy, const Citadel__Question *question,
			      uint64_t now, struct judgement *judgement)
{
	/* The subject of a HOLD is a file, and no user. */
	if (!policy->index.has_trials || question->operation == HOLD)
		return REFUSE;
	for (size_t i = 0; i < judgement->count; i++) {
		const struct finding *finding = &judgement->findings[i];

		if (!finding->rule &&
		    !rule_find_trial(policy, question->subject, finding->tag, now))
			return REFUSE;
	}
	return conclude(policy, question->operation, true, judgement);
}

static bool has_path(const Citadel__Destination *destination)
{
	return destination &&
	       (destination->kind == CITADEL__DESTINATION_KIND__DESTINATION_KIND_DIRECTORY ||
		destination->kind == CITADEL__DESTINATION_KIND__DESTINATION_KIND_SOCKET);
}

/* No row bears on it but a conflict, and so permissive mode does not either. */
static bool join(struct policy *policy, struct judgement *judgement)
{
	judgement->next = judgement->object;
	for (size_t i = 0; i < judgement->subject.count; i++)
		if (!is_integrity(judgement->subject.tags[i]) &&
		    !label_add(&judgement->next, judgement->subject.tags[i]))
			return false;
	return !conflict_find(policy, &judgement->next, judgement->conflict);
}

static bool decide(struct policy *policy, const Citadel__Question *question, uint64_t now,
		   struct policy_answer *answer, struct problem *problem)
{
	struct judgement judgement;

	if (!judge_prepare(policy, question, &judgement, problem))
		return false;
	answer->unconditional = unconditional(&judgement.subject, &judgement.object);
	if (question->operation == JOIN) {
		answer->verdict = join(policy, &judgement) ? ALLOW : REFUSE;
	} else if (is_loopback(question->destination)) {
		answer->verdict = judge(policy, question, now, &judgement);
	} else if (policy->index.settings.permissive) {
		answer->verdict = ALLOW;
		answer->report = question->can_report && has_path(question->destination) &&
				 judge(policy, question, now, &judgement) == REFUSE;
		judgement.next = judgement.subject;
	} else {
		answer->verdict = judge(policy, question, now, &judgement);
		if (answer->verdict == REFUSE) {
			answer->verdict = judge_trials(policy, question, now, &judgement);
			answer->report = answer->verdict == ALLOW && question->can_report &&
					 has_path(question->destination);
		}
	}
	if (answer->verdict == TAINT ||
	    (answer->verdict == ALLOW &&
	     (question->operation == CREATE || question->operation == JOIN)))
		if (!label_identify(policy, &judgement.next, maker_of(question->subject),
				    &answer->label, problem))
			answer->verdict = REFUSE;
	return true;
}

struct policy_answer policy_decide(struct policy *policy, const Citadel__Question *question,
				   uint64_t now)
{
	struct policy_answer answer = { .verdict = REFUSE };
	struct problem problem;
	bool decided = decide(policy, question, now, &answer, &problem);

	if (sql_succeeded(&policy->sql, &problem) && decided)
		return answer;
	return (struct policy_answer){ .verdict = REFUSE };
}

bool policy_may_flow(struct policy *policy, ProtobufCBinaryData from, ProtobufCBinaryData to)
{
	struct problem problem;
	struct label source;
	struct label sink;
	bool known = label_read(policy, from, &source, &problem) &&
		     label_read(policy, to, &sink, &problem);

	return sql_succeeded(&policy->sql, &problem) && known && flows(&source, &sink);
}
