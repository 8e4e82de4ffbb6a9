/* SPDX-License-Identifier: Apache-2.0 */
/* A rule is a row that allows someone something, as it is looked up. */
#ifndef CITADEL_COMMON_POLICY_RULES_H
#define CITADEL_COMMON_POLICY_RULES_H

#include "common/policy/index.h"
#include "common/policy/policy.h"
#include "common/rows/syntax.h"

/* The kernel keeps these numbers, in delegations, for as long as it runs. */
enum power {
	POWER_ADD,
	POWER_REMOVE,
	POWER_CREATE,
	POWER_AUTOMATIC,
	/* A release or an endorsement, according to the tag's kind. */
	POWER_EXCEPTION,
	POWER_TRIAL,
	POWER_CREDENTIAL,
	/* Its id is the number of approvals that it asks for. */
	POWER_REVIEW,
	/* Its id is the key's. Its tag is 0 if the row names none. */
	POWER_SIGN,
	/* No power. Each row that names `https://` has one beside it, for any of its user's
	 * programs. */
	POWER_REQUESTS,
};

struct rule {
	uint32_t tag;
	enum power power;
	/* NULL in a grant. */
	const struct policy_destination *destination;
	/* That of the destination's named file, site or peer, or of the credential. */
	uint64_t id;
	const Citadel__Who *who;
	uint64_t program;
	uint64_t until;
	const char *because;
};

/* Is it the host's loopback, from an isolated run? Only a `connect:` row covers that. */
static inline bool is_loopback(const Citadel__Destination *destination)
{
	return destination &&
	       destination->kind == CITADEL__DESTINATION_KIND__DESTINATION_KIND_LOOPBACK;
}

static inline bool has_output(const Citadel__Destination *destination, Citadel__OutputKind kind)
{
	return destination && destination->output_kind == kind;
}

#define OUTPUT_KIND(name) CITADEL__OUTPUT_KIND__OUTPUT_KIND_##name

void rule_insert(struct policy *policy, const struct rule *rule);

/* Each gives a rule, on @tag or its family, that counts; or NULL. */
const struct indexed_rule *rule_find_grant(struct policy *policy, const Citadel__Subject *subject,
					   uint32_t tag, enum power power, uint64_t now);
const struct indexed_rule *rule_find_exception(struct policy *policy,
					       const Citadel__Subject *subject, uint32_t tag,
					       const Citadel__Destination *destination,
					       uint64_t now);
const struct indexed_rule *rule_find_trial(struct policy *policy, const Citadel__Subject *subject,
					   uint32_t tag, uint64_t now);
const struct indexed_rule *rule_find_by_id(struct policy *policy, const Citadel__Subject *subject,
					   uint32_t tag, enum power power, uint64_t id,
					   uint64_t now);
/* The same for any power, if the subject counted as any program with a name like @executable's. */
const struct indexed_rule *rule_find_for_namesake(struct policy *policy,
						  const Citadel__Question *question, uint32_t tag,
						  enum power power, const char *executable,
						  uint64_t now);

/* The rules on @tag itself that have this power and id, which lie together. Returns how many. */
size_t rule_range(struct policy *policy, uint32_t tag, enum power power, uint64_t id,
		  const struct indexed_rule **first);

/* Has @tag itself a release or an endorsement that covers the peer, for whomever and whenever? */
bool rule_exists_for_peer(struct policy *policy, uint32_t tag, uint32_t peer);

/* Is @rule for the subject's user or one of its groups, or for anyone? */
bool rule_names(const struct indexed_rule *rule, const Citadel__Subject *subject);
/* As in struct rule. */
uint64_t rule_id(const struct indexed_rule *rule);
/* As a policy writes it. */
char *rule_spell_destination(struct policy *policy, const struct indexed_rule *rule,
			     struct arena *arena);

#endif
