// SPDX-License-Identifier: Apache-2.0
/* Who holds a privilege, and the uses of one that change no label. */
#include "common/policy/privileges.h"

#include <string.h>

#include "common/policy/internal.h"
#include "common/policy/labels.h"
#include "common/policy/tags.h"
#include "common/rows/syntax.h"

static const char *const words[] = {
	[POWER_ADD] = "add",
	[POWER_REMOVE] = "remove",
	[POWER_CREATE] = "create",
};

bool power_from_word(const char *word, enum power *power, struct problem *problem)
{
	for (*power = 0; *power < ARRAY_SIZE(words); ++*power)
		if (strcmp(word, words[*power]) == 0)
			return true;
	return FAIL(problem, INVALID, "a privilege is add, remove or create, not '%.100s'", word);
}

static bool has_given_up(const Citadel__Subject *subject, uint32_t tag, enum power power)
{
	return subject->frozen ||
	       (subject->stripped && power == (is_integrity(tag) ? POWER_ADD : POWER_REMOVE));
}

/* The owner can end a creator's privileges, by dropping the family. */
static bool is_own(struct policy *policy, const Citadel__Subject *subject, uint32_t tag,
		   enum power power, uint64_t now)
{
	return rule_find_grant(policy, subject, tag, power, now) ||
	       (policy->index.has_families && tag_creator(policy, tag) == subject->uid &&
		tag_family(policy, tag));
}

static bool still_holds(struct policy *policy, const Citadel__Privilege *privilege, uint64_t now)
{
	Citadel__Subject giver = CITADEL__SUBJECT__INIT;

	giver.uid = privilege->uid;
	giver.gid = privilege->gid;
	giver.n_groups = privilege->n_groups;
	giver.groups = privilege->groups;
	giver.program = privilege->program;
	giver.token = privilege->token;
	return is_own(policy, &giver, privilege->tag, privilege->power, now);
}

/* The earliest of those that count, or NULL. */
static const Citadel__Delegation *find_delegation(struct policy *policy,
						  const Citadel__Subject *subject, uint32_t tag,
						  enum power power, uint64_t now)
{
	const Citadel__Delegations *held = subject->delegations;
	const Citadel__Delegation *earliest = NULL;

	for (size_t i = 0; held && i < held->n_delegations; i++) {
		const Citadel__Delegation *delegation = held->delegations[i];
		const Citadel__Privilege *privilege = delegation->privilege;

		if (privilege && privilege->tag == tag && privilege->power == power &&
		    (!earliest || delegation->serial < earliest->serial) &&
		    still_holds(policy, privilege, now))
			earliest = delegation;
	}
	return earliest;
}

bool privilege_is_held(struct policy *policy, const Citadel__Subject *subject, uint32_t tag,
		       enum power power, uint64_t now)
{
	return !has_given_up(subject, tag, power) &&
	       (is_own(policy, subject, tag, power, now) ||
		find_delegation(policy, subject, tag, power, now));
}

bool privilege_require(struct policy *policy, const Citadel__Subject *subject, uint32_t tag,
		       enum power power, uint64_t now, const char *context, struct problem *problem)
{
	const char *cause = "no row of grants gives that privilege";
	Citadel__Subject before = *subject;

	if (privilege_is_held(policy, subject, tag, power, now))
		return true;
	before.stripped = before.frozen = false;
	if (privilege_is_held(policy, &before, tag, power, now))
		cause = subject->frozen
				? "this process has given up all its privileges"
				: "this process has given up the privilege, as all under citadel run do";
	return FAIL(problem, REFUSED, "%suser %u may not %s '%s': %s", context, subject->uid,
		    words[power], tag_name(policy, tag).text, cause);
}

bool privilege_to_let_out(struct policy *policy, const Citadel__Subject *subject,
			  const struct label *has, const struct label *lacks, uint64_t now,
			  const char *context, struct problem *problem)
{
	for (size_t i = 0; i < has->count; i++) {
		uint32_t tag = has->tags[i];

		if (!is_integrity(tag) && !label_has(lacks, tag) &&
		    !privilege_require(policy, subject, tag, POWER_REMOVE, now, context, problem))
			return false;
	}
	return true;
}

static bool name_privilege(struct policy *policy, const Citadel__DelegateCall *call, uint32_t *tag,
			   enum power *power, struct problem *problem)
{
	if (!power_from_word(call->privilege, power, problem))
		return false;
	*tag = tag_find(policy, call->tag);
	if (!*tag)
		return FAIL(problem, NOT_FOUND, "there is no tag '%.200s'", call->tag);
	return policy_is_family(call->tag) == (*power == POWER_CREATE) ||
	       FAIL(problem, INVALID, "create is delegated on a family, and the others on one tag");
}

static bool delegate(struct policy *policy, const Citadel__Subject *caller,
		     ProtobufCBinaryData receiver, const Citadel__DelegateCall *call, uint64_t now,
		     struct policy_delegation *result, struct problem *problem)
{
	Citadel__Privilege *privilege = &result->privilege;
	const Citadel__Delegation *basis;
	struct label own, other;
	enum power power;
	uint32_t tag;

	if (!name_privilege(policy, call, &tag, &power, problem) ||
	    !privilege_require(policy, caller, tag, power, now, "", problem) ||
	    !label_read(policy, caller->label, &own, problem) ||
	    !label_read(policy, receiver, &other, problem))
		return false;
	result->may_tell = label_within(&other, &own, false);
	/* A more secret receiver could signal by which integrity tags it has dropped. */
	result->withheld = !label_within(&other, &own, true);
	if (!label_within(&own, &other, false) || (result->withheld && result->may_tell))
		return FAIL(problem, REFUSED, "data may not flow from this process to that one");

	basis = is_own(policy, caller, tag, power, now)
			? NULL
			: find_delegation(policy, caller, tag, power, now);
	result->basis = basis ? basis->serial : 0;
	if (basis) {
		*privilege = *basis->privilege;
		return true;
	}
	citadel__privilege__init(privilege);
	privilege->tag = tag;
	privilege->power = power;
	privilege->uid = caller->uid;
	privilege->gid = caller->gid;
	privilege->n_groups = caller->n_groups;
	privilege->groups = caller->groups;
	privilege->program = caller->program;
	privilege->token = caller->token;
	return true;
}

bool policy_delegate(struct policy *policy, const Citadel__Subject *caller,
		     ProtobufCBinaryData receiver, const Citadel__DelegateCall *call, uint64_t now,
		     struct policy_delegation *result, struct problem *problem)
{
	bool ok = delegate(policy, caller, receiver, call, now, result, problem);

	return sql_succeeded(&policy->sql, problem) && ok;
}

char *policy_spell_privilege(struct policy *policy, const Citadel__Privilege *privilege,
			     struct arena *arena)
{
	if (!privilege || !privilege->tag || privilege->power >= ARRAY_SIZE(words))
		return "a privilege";
	return arena_printf(arena, "%s on '%s'", words[privilege->power],
			    tag_name(policy, privilege->tag).text);
}

bool policy_take_back(struct policy *policy, const Citadel__Subject *caller,
		      ProtobufCBinaryData label_then, uint64_t now, struct problem *problem)
{
	struct label own, then;
	bool ok =
		label_read(policy, caller->label, &own, problem) &&
		label_read(policy, label_then, &then, problem) &&
		privilege_to_let_out(
			policy, caller, &own, &then, now,
			"taking back what was given under a less secret label lets data out, and ",
			problem);

	return sql_succeeded(&policy->sql, problem) && ok;
}

bool policy_publish(struct policy *policy, const Citadel__Subject *caller, ProtobufCBinaryData file,
		    uint64_t now, struct problem *problem)
{
	const struct label none = { 0 };
	struct label own, label;
	bool ok = label_read(policy, caller->label, &own, problem) &&
		  label_read(policy, file, &label, problem) &&
		  (label_within(&own, &none, false) ||
		   FAIL(problem, REFUSED, "a process with a secrecy tag cannot publish")) &&
		  privilege_to_let_out(policy, caller, &label, &none, now, "", problem);

	for (size_t i = 0; ok && i < own.count; i++)
		ok = label_has(&label, own.tags[i]) ||
		     privilege_require(
			     policy, caller, own.tags[i], POWER_ADD, now,
			     "the copy would have an integrity tag that the file lacks, and ",
			     problem);
	return sql_succeeded(&policy->sql, problem) && ok;
}
