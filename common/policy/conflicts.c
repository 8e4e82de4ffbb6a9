// SPDX-License-Identifier: Apache-2.0
#include "common/policy/conflicts.h"

#include "common/policy/internal.h"
#include "common/policy/tags.h"

#define NOT_A_POWER UINT32_MAX

/* In the index, a conflict is a rule on the lower tag whose holder is the higher. */
static struct rule_scope conflict_scope(uint32_t low)
{
	return (struct rule_scope){ .tag = low, .power = NOT_A_POWER };
}

void conflict_insert(struct policy *policy, uint32_t one, uint32_t other, const char *because)
{
	uint32_t low = one < other ? one : other, high = one < other ? other : one;

	sql_run(&policy->sql, "INSERT OR IGNORE INTO conflicts VALUES (?, ?, ?)",
		SQL_VALUES(SQL_INT(low), SQL_INT(high), SQL_TEXT(because)));
	index_add_rule(&policy->index, conflict_scope(low), (struct holder){ .who = high }, 0, "");
}

/* The lowest tag from @from up that conflicts with @tag, or 0. */
static uint32_t next_rival(struct policy *policy, uint32_t tag, uint32_t from)
{
	struct rule_scope scope = conflict_scope(tag);
	const struct indexed_rule *rule =
		index_seek(&policy->index, &scope, (struct holder){ .who = from });

	return rule ? (uint32_t)rule->holder.who : 0;
}

static bool are_rivals(struct policy *policy, uint32_t one, uint32_t other)
{
	uint32_t high = one < other ? other : one;

	return one && other && next_rival(policy, one < other ? one : other, high) == high;
}

/* A row on a family stands for one on each member, so every pair has to be tried. */
static bool find_among_families(struct policy *policy, const struct label *label, uint32_t pair[2])
{
	uint32_t families[POLICY_MAX_LABEL_TAGS];
	const uint32_t *tags = label->tags;

	for (size_t j = 0; j < label->count; j++) {
		families[j] = tag_family(policy, tags[j]);
		for (size_t i = 0; i < j; i++) {
			if (are_rivals(policy, tags[i], tags[j]) ||
			    are_rivals(policy, tags[i], families[j]) ||
			    are_rivals(policy, families[i], tags[j]) ||
			    are_rivals(policy, families[i], families[j])) {
				pair[0] = tags[i];
				pair[1] = tags[j];
				return true;
			}
		}
	}
	return false;
}

bool conflict_find(struct policy *policy, const struct label *label, uint32_t pair[2])
{
	if (policy->index.has_family_conflicts)
		return find_among_families(policy, label, pair);
	for (size_t i = 0; i < label->count; i++) {
		for (size_t j = i + 1; j < label->count; j++) {
			uint32_t rival = next_rival(policy, label->tags[i], label->tags[j]);

			if (!rival)
				break;
			if (label_has(label, rival)) {
				pair[0] = label->tags[i];
				pair[1] = rival;
				return true;
			}
		}
	}
	return false;
}
