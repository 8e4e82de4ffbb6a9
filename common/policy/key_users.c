// SPDX-License-Identifier: Apache-2.0
#include "common/policy/key_users.h"

#include "common/policy/internal.h"
#include "common/policy/labels.h"
#include "common/policy/rules.h"

static uint64_t find_key(struct policy *policy, const char *name)
{
	return (uint64_t)sql_number(&policy->sql, "SELECT id FROM key_names WHERE name = ?",
				    SQL_VALUES(SQL_TEXT(name)));
}

uint64_t key_name_insert(struct policy *policy, const char *name)
{
	sql_run(&policy->sql, "INSERT OR IGNORE INTO key_names (name) VALUES (?)",
		SQL_VALUES(SQL_TEXT(name)));
	return find_key(policy, name);
}

char *key_name_of(struct policy *policy, uint64_t id, struct arena *arena)
{
	SCOPED_ROW *row = sql_query(&policy->sql, "SELECT name FROM key_names WHERE id = ?",
				    SQL_VALUES(SQL_INT(id)));

	return row ? arena_text(arena, sql_text(&policy->sql, row, 0)) : "";
}

const struct indexed_rule *key_user_find(struct policy *policy, const Citadel__Subject *caller,
					 const struct label *label, const char *name, uint64_t now)
{
	const struct indexed_rule *rule = NULL;
	uint64_t key = find_key(policy, name);

	for (size_t i = 0; key && !rule && i <= label->count; i++)
		rule = rule_find_by_id(policy, caller, i ? label->tags[i - 1] : 0, POWER_SIGN, key,
				       now);
	return rule;
}

bool policy_may_sign(struct policy *policy, const Citadel__Subject *caller, const char *key,
		     uint64_t now, struct problem *problem)
{
	struct label label;
	bool ok =
		label_read(policy, caller->label, &label, problem) &&
		(key_user_find(policy, caller, &label, key, now) ||
		 FAIL(problem, REFUSED,
		      "no row of signers lets user %u, with this label and program, sign with the key '%.64s'",
		      caller->uid, key));

	return sql_succeeded(&policy->sql, problem) && ok;
}
