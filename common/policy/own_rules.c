// SPDX-License-Identifier: Apache-2.0
/* Telling a user the rows that name them, and those on the tags that they made. */
#include "common/policy/credentials.h"
#include "common/policy/internal.h"
#include "common/policy/key_users.h"
#include "common/policy/rules.h"
#include "common/policy/sites.h"
#include "common/policy/tag_set.h"
#include "common/policy/tags.h"

/* For one call. A page may pass its size by one rule, and still fits in a Result. */
#define MAX_EXAMINED 4096
#define PAGE_SIZE 12288

/* Every row on a family counts for each member. */
static bool has_made(struct policy *policy, uint32_t uid, uint32_t tag)
{
	struct tag_name name = tag_name(policy, tag);

	if (!policy_is_family(name.text))
		return tag_creator(policy, tag) == uid;
	/* What starts with "FAMILY/" sorts before "FAMILY0". */
	return sql_number(&policy->sql,
			  "SELECT 1 FROM members WHERE uid = ?1 AND name > rtrim(?2, '*')"
			  " AND name < substr(?2, 1, length(?2) - 2) || '0'"
			  " AND NOT instr(substr(name, length(?2)), '/')",
			  SQL_VALUES(SQL_INT(uid), SQL_TEXT(name.text)));
}

static ProtobufCBinaryData key_of(struct policy *policy, uint32_t signer, struct arena *arena)
{
	SCOPED_ROW *row = sql_query(&policy->sql, "SELECT key FROM signers WHERE id = ?",
				    SQL_VALUES(SQL_INT(signer)));

	return row ? arena_copy(arena, sql_bytes(row, 0)) : (ProtobufCBinaryData){ 0 };
}

static void describe(struct policy *policy, const struct indexed_rule *rule, Citadel__Rule *into,
		     struct arena *arena)
{
	static char *const powers[] = {
		[POWER_ADD] = "add",
		[POWER_REMOVE] = "remove",
		[POWER_CREATE] = "create",
		[POWER_AUTOMATIC] = "automatic",
		[POWER_EXCEPTION] = "exception",
		[POWER_TRIAL] = "trial",
		[POWER_CREDENTIAL] = "credential",
		[POWER_REVIEW] = "review",
		[POWER_SIGN] = "sign",
	};
	uint32_t tag = rule->scope.tag, family = tag_family(policy, tag);

	into->tag = arena_text(arena, tag_name(policy, tag).text);
	into->family = family ? arena_text(arena, tag_name(policy, family).text) : "";
	into->integrity = is_integrity(tag);
	into->power = powers[rule->scope.power];
	into->who = (uint32_t)(rule->holder.who >> 32);
	if (into->who == CITADEL__WHO_KIND__WHO_KIND_KEY)
		into->key = key_of(policy, (uint32_t)rule->holder.who, arena);
	else
		into->id = (uint32_t)rule->holder.who;
	into->destination = rule_spell_destination(policy, rule, arena);
	if (rule->scope.power == POWER_CREDENTIAL)
		credential_describe(policy, rule_id(rule), into, arena);
	if (rule->scope.power == POWER_SIGN)
		into->key_name = key_name_of(policy, rule_id(rule), arena);
	if (rule->scope.power == POWER_REVIEW)
		into->approvals = (uint32_t)rule_id(rule);
	if (rule->scope.destination.kind == POLICY_DESTINATION_SITE)
		hosts_list(policy, into, arena);
	if (rule->holder.program)
		into->program = (char *)index_path(&policy->index, rule->holder.program);
	into->until = rule->ends <= POLICY_MAX_UNTIL ? rule->ends : 0;
	into->because = (char *)rule->because;
}

Citadel__Rules *policy_list_rules(struct policy *policy, const Citadel__Subject *caller,
				  uint32_t from, struct arena *arena, struct problem *problem)
{
	Citadel__Rules *page = arena_message(arena, &citadel__rules__descriptor);
	Citadel__Rule **rules = arena_alloc(arena, MAX_EXAMINED * sizeof(void *));
	const struct index *index = &policy->index;
	size_t at = from, size = 0;
	uint32_t tag = 0;
	bool made = false;

	if (!arena_succeeded(arena, problem))
		return NULL;
	page->rules = rules;
	for (; at < index->rule_count && at - from < MAX_EXAMINED && size < PAGE_SIZE; at++) {
		const struct indexed_rule *rule = &index->rules[at];
		Citadel__Rule *into;

		if (rule->scope.tag != tag)
			made = has_made(policy, caller->uid, tag = rule->scope.tag);
		/* The index has more than rules, under powers of its own. */
		if (rule->scope.power > POWER_SIGN || (!made && !rule_names(rule, caller)))
			continue;
		into = arena_message(arena, &citadel__rule__descriptor);
		if (!into)
			break;
		describe(policy, rule, into, arena);
		rules[page->n_rules++] = into;
		size += citadel__rule__get_packed_size(into);
	}
	page->next = at < index->rule_count ? (uint32_t)at : 0;
	return sql_succeeded(&policy->sql, problem) && arena_succeeded(arena, problem) ? page
										       : NULL;
}
