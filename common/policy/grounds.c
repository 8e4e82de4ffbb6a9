// SPDX-License-Identifier: Apache-2.0
#include "common/policy/grounds.h"

#include "common/policy/model.h"

static void report(struct policy *policy, int64_t rule, policy_ground_fn *found, void *context)
{
	SCOPED_ROW *row = sql_query(&policy->sql, "SELECT because FROM rules WHERE rowid = ?",
				    SQL_VALUES(SQL_INT(rule)));

	if (row)
		found(context, sql_text(&policy->sql, row, 0));
}

bool policy_grounds(struct policy *policy, const Citadel__Question *question, uint64_t now,
		    policy_ground_fn *found, void *context, struct problem *problem)
{
	struct judgement judgement;

	if (!judge_prepare(policy, question, &judgement, problem))
		return false;
	judge(policy, question, now, &judgement);
	for (size_t i = 0; i < judgement.count; i++) {
		const struct finding *finding = &judgement.findings[i];

		report(policy,
		       finding->rule ? finding->rule
				     : judge_find_rule(policy, question, finding, 0),
		       found, context);
	}
	return sql_succeeded(&policy->sql, problem);
}

bool policy_grant_grounds(struct policy *policy, const Citadel__Subject *subject, const char *tag,
			  const char *privilege, uint64_t now, policy_ground_fn *found,
			  void *context, struct problem *problem)
{
	uint32_t number = tag_find(policy, tag);
	enum power power;
	int64_t rule;

	if (!power_from_word(privilege, &power, problem))
		return false;
	rule = rule_find_grant(policy, subject, number, power, now);
	report(policy, rule ? rule : rule_find_grant(policy, subject, number, power, 0), found,
	       context);
	return sql_succeeded(&policy->sql, problem);
}
