// SPDX-License-Identifier: Apache-2.0
/* Whether there is room for one more label, tag or submission: for its maker, and in all. */
#include "common/policy/quotas.h"

#include "common/policy/internal.h"

struct quota {
	uint32_t account;
	/* Of the setting. */
	const char *name;
	uint32_t value;
	/* The most that a row can give. */
	uint32_t most;
};

static struct quota quota_of(struct policy *policy, uint32_t account, const char *name,
			     uint32_t setting)
{
	int64_t own =
		sql_number(&policy->sql, "SELECT value FROM quotas WHERE uid = ? AND name = ?",
			   SQL_VALUES(SQL_INT(account), SQL_TEXT(name)));

	return (struct quota){ account, name, own ? (uint32_t)own : setting, POLICY_MAX_QUOTA };
}

/* Adds the way out to a refusal. */
static bool advise(struct quota quota, struct problem *problem)
{
	return FAIL(problem, LIMIT,
		    "%.400s; the owner can raise it with this row in the policy: "
		    "INSERT INTO quotas (who, name, value) VALUES ('user:%u', '%s', %u);",
		    problem->cause, quota.account, quota.name,
		    quota.value < quota.most / 2 ? 2 * quota.value : quota.most);
}

static int64_t tags_made_by(struct policy *policy, uint32_t account)
{
	return sql_number(&policy->sql, "SELECT tags FROM creators WHERE uid = ?",
			  SQL_VALUES(SQL_INT(account)));
}

bool quota_allows_label(struct policy *policy, int64_t maker, struct problem *problem)
{
	int64_t limit =
		POLICY_MAX_LABELS - (maker == MAKER_OWNER ? 0 : POLICY_LABELS_KEPT_FOR_OWNER);
	struct quota quota;

	if (sql_number(&policy->sql, "SELECT sum(labels) FROM makers", NULL) >= limit)
		return FAIL(problem, LIMIT,
			    "this needs a new label, and the monitor has reached its limit of %ld",
			    (long)limit);
	if (maker == MAKER_OWNER)
		return true;
	quota = quota_of(policy, (uint32_t)maker, "labels_per_user",
			 policy->index.settings.labels_per_user);
	/* A tag is of no use without a label. */
	limit = quota.value + tags_made_by(policy, quota.account);
	if (sql_number(&policy->sql, "SELECT labels FROM makers WHERE uid = ?",
		       SQL_VALUES(SQL_INT(maker))) < limit)
		return true;
	problem_set(problem, CITADEL__CODE__CODE_LIMIT,
		    "this needs a new label, and user %u has made %ld, which is the limit",
		    quota.account, (long)limit);
	return advise(quota, problem);
}

bool quota_allows_tag(struct policy *policy, uint32_t account, struct problem *problem)
{
	struct quota quota =
		quota_of(policy, account, "tags_per_user", policy->index.settings.tags_per_user);

	if (sql_number(&policy->sql, "SELECT max(id) FROM tags", NULL) / 2 >= POLICY_MAX_MADE_TAGS)
		return FAIL(problem, LIMIT,
			    "the monitor holds %d tags, and no more can be made at run time",
			    POLICY_MAX_MADE_TAGS);
	if (tags_made_by(policy, account) < quota.value)
		return true;
	problem_set(problem, CITADEL__CODE__CODE_LIMIT,
		    "user %u has reached the limit of %u tag%s that tags_per_user sets", account,
		    quota.value, quota.value == 1 ? "" : "s");
	return advise(quota, problem);
}

bool quota_allows_submission(struct policy *policy, uint32_t account, int64_t has,
			     struct problem *problem)
{
	struct quota quota = quota_of(policy, account, "submissions_per_user",
				      policy->index.settings.submissions_per_user);

	if (has < quota.value)
		return true;
	quota.most = POLICY_MAX_SUBMISSIONS;
	problem_set(
		problem, CITADEL__CODE__CODE_LIMIT,
		"user %u has reached the limit of %u that submissions_per_user sets, and must first publish or reject one",
		account, quota.value);
	return advise(quota, problem);
}
