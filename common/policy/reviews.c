// SPDX-License-Identifier: Apache-2.0
#include "common/policy/reviews.h"

#include "common/policy/internal.h"
#include "common/policy/labels.h"
#include "common/policy/privileges.h"
#include "common/policy/quotas.h"
#include "common/policy/tags.h"

_Static_assert(POLICY_MAX_APPROVALS <= 64, "a set of approvers is kept in 64 bits");

/* A bit for each of @approvers whom @rule names. */
static uint64_t named_by(const struct indexed_rule *rule, const struct approvers *approvers)
{
	uint64_t named = 0;

	for (size_t i = 0; i < approvers->count; i++) {
		Citadel__Subject user = *approvers->subjects[i];

		user.uid = account_of(&user);
		if (rule_names(rule, &user))
			named |= (uint64_t)1 << i;
	}
	return named;
}

/*
 * The most approvals that @tag has towards the rows that ask for @needed, or -1 if there are none.
 * Rows for single users count together. Any other row stands alone.
 */
static int count_towards(struct policy *policy, uint32_t tag, uint32_t needed,
			 const struct approvers *approvers)
{
	const uint32_t tags[] = { tag, tag_family(policy, tag) };
	uint64_t users = 0;
	int most = -1;

	for (size_t i = 0; i < ARRAY_SIZE(tags) && tags[i]; i++) {
		const struct indexed_rule *rules;
		size_t count = rule_range(policy, tags[i], POWER_REVIEW, needed, &rules);

		for (size_t j = 0; j < count; j++) {
			uint64_t named = named_by(&rules[j], approvers);

			if (rules[j].holder.who >> 32 == CITADEL__WHO_KIND__WHO_KIND_USER)
				named = users |= named;
			if (__builtin_popcountll(named) > most)
				most = __builtin_popcountll(named);
		}
	}
	return most;
}

/* By the rows that lack the fewest approvals, and of those the ones that have the most. */
static void tally(struct policy *policy, uint32_t tag, const struct approvers *approvers,
		  Citadel__Tally *best)
{
	for (int needed = 1; needed <= POLICY_MAX_NEEDED_APPROVALS; needed++) {
		int count = count_towards(policy, tag, (uint32_t)needed, approvers);
		int spare = count - needed, best_spare = (int)best->approvals - (int)best->needed;

		if (count >= 0 && (!best->needed || spare > best_spare ||
				   (spare == best_spare && count > (int)best->approvals))) {
			best->approvals = (uint32_t)count;
			best->needed = (uint32_t)needed;
		}
	}
}

bool policy_tally(struct policy *policy, ProtobufCBinaryData file,
		  const struct approvers *approvers, Citadel__Submission *submission,
		  struct arena *arena, struct problem *problem)
{
	struct label label;

	if (!label_read(policy, file, &label, problem))
		return false;
	submission->tallies = arena_alloc(arena, label.count * sizeof(void *));
	for (size_t i = 0; i < label.count; i++) {
		Citadel__Tally *next = arena_message(arena, &citadel__tally__descriptor);

		if (!arena_succeeded(arena, problem))
			return false;
		if (is_integrity(label.tags[i]))
			continue;
		next->tag = arena_text(arena, tag_name(policy, label.tags[i]).text);
		tally(policy, label.tags[i], approvers, next);
		submission->tallies[submission->n_tallies++] = next;
	}
	return sql_succeeded(&policy->sql, problem);
}

bool policy_is_reviewer(struct policy *policy, const Citadel__Subject *subject,
			ProtobufCBinaryData file)
{
	const struct approvers alone = { 1, { subject } };
	struct problem problem;
	struct label label;
	bool named = false;

	if (!label_read(policy, file, &label, &problem))
		label.count = 0;
	for (size_t i = 0; i < label.count; i++)
		for (uint32_t needed = 1; !named && needed <= POLICY_MAX_NEEDED_APPROVALS; needed++)
			named = count_towards(policy, label.tags[i], needed, &alone) > 0;
	return sql_succeeded(&policy->sql, &problem) && named;
}

static bool check_tag(struct policy *policy, const Citadel__Subject *caller, uint32_t tag,
		      uint64_t now, struct problem *problem)
{
	Citadel__Tally rows = CITADEL__TALLY__INIT;

	tally(policy, tag, &(struct approvers){ 0 }, &rows);
	if (!rows.needed)
		return FAIL(problem, REFUSED, "no row of reviews says who may approve '%s'",
			    tag_name(policy, tag).text);
	return privilege_require(policy, caller, tag, POWER_ADD, now,
				 "only those who may read files can submit them, and ", problem);
}

bool policy_submit(struct policy *policy, const Citadel__Subject *caller, ProtobufCBinaryData file,
		   int64_t has, uint64_t now, struct problem *problem)
{
	struct label label;
	bool ok = label_read(policy, file, &label, problem) &&
		  (!label_within(&label, &(struct label){ 0 }, false) ||
		   FAIL(problem, INVALID, "the files have no secrecy tag, so they need no review"));

	for (size_t i = 0; ok && i < label.count; i++)
		ok = is_integrity(label.tags[i]) ||
		     check_tag(policy, caller, label.tags[i], now, problem);
	ok = ok && quota_allows_submission(policy, account_of(caller), has, problem);
	return sql_succeeded(&policy->sql, problem) && ok;
}
