// SPDX-License-Identifier: Apache-2.0
#include "common/policy/grounds.h"

#include "common/policy/credentials.h"
#include "common/policy/decide.h"
#include "common/policy/internal.h"
#include "common/policy/key_users.h"
#include "common/policy/labels.h"
#include "common/policy/privileges.h"
#include "common/policy/rules.h"
#include "common/policy/sites.h"
#include "common/policy/tags.h"

static void report(const struct indexed_rule *rule, policy_ground_fn *found, void *context)
{
	if (rule)
		found(context, rule->because);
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

		if (!finding->rule)
			report(rule_find_trial(policy, question->subject, finding->tag, now), found,
			       context);
		report(finding->rule ? finding->rule
				     : judge_find_rule(policy, question, finding, 0),
		       found, context);
	}
	return sql_succeeded(&policy->sql, problem);
}

bool policy_credential_grounds(struct policy *policy, const Citadel__Question *question,
			       uint64_t now, policy_ground_fn *found, void *context,
			       struct problem *problem)
{
	struct credential credentials[POLICY_MAX_CREDENTIALS];
	SCOPED_ARENA arena = { .budget = 1 << 20 };
	struct judgement judgement;
	struct policy_site site;
	size_t count = 0;

	if (!judge_prepare(policy, question, &judgement, problem))
		return false;
	if (site_of(question->destination, &site) && *site.path)
		count = credentials_find(policy, question->subject, &judgement.subject, &site, now,
					 &arena, credentials);
	for (size_t i = 0; i < count; i++)
		report(credentials[i].rule, found, context);
	return sql_succeeded(&policy->sql, problem);
}

bool policy_grant_grounds(struct policy *policy, const Citadel__Subject *subject, const char *tag,
			  const char *privilege, uint64_t now, policy_ground_fn *found,
			  void *context, struct problem *problem)
{
	uint32_t number = tag_find(policy, tag);
	enum power power;
	const struct indexed_rule *rule;

	if (!power_from_word(privilege, &power, problem))
		return false;
	rule = rule_find_grant(policy, subject, number, power, now);
	report(rule ? rule : rule_find_grant(policy, subject, number, power, 0), found, context);
	return sql_succeeded(&policy->sql, problem);
}

bool policy_signer_grounds(struct policy *policy, const Citadel__Subject *subject, const char *key,
			   uint64_t now, policy_ground_fn *found, void *context,
			   struct problem *problem)
{
	const struct indexed_rule *rule;
	struct label label;

	if (!label_read(policy, subject->label, &label, problem))
		return false;
	rule = key_user_find(policy, subject, &label, key, now);
	report(rule ? rule : key_user_find(policy, subject, &label, key, 0), found, context);
	return sql_succeeded(&policy->sql, problem);
}
