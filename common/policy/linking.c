// SPDX-License-Identifier: Apache-2.0
#include "common/policy/linking.h"

#include "common/policy/internal.h"
#include "common/policy/labels.h"
#include "common/policy/rules.h"
#include "common/policy/tags.h"

#define VERDICT(name) CITADEL__PEER_VERDICT__PEER_VERDICT_##name

/* Any user may have made a tag of that name at run time, so its family's rows do not count. */
static bool counts_by_family(struct policy *policy, uint32_t tag)
{
	return sql_number(&policy->sql, "SELECT count(*) FROM declared WHERE tag = ?",
			  SQL_VALUES(SQL_INT(tag)));
}

bool policy_may_link(struct policy *policy, const Citadel__Subject *subject, uint32_t peer,
		     uint64_t now)
{
	Citadel__Subject any_program = *subject;
	Citadel__Destination destination;
	struct problem unknown;
	struct label label;
	uint8_t room[16];

	if (!policy_peer(policy, peer) || !label_read(policy, subject->label, &label, &unknown))
		return false;
	any_program.program = 0;
	destination = policy_peer_destination(policy_peer(policy, peer), room);
	for (size_t i = 0; i < label.count; i++) {
		uint32_t tag = label.tags[i];
		const struct indexed_rule *rule =
			rule_find_exception(policy, &any_program, tag, &destination, now);

		if (!rule || (rule->scope.tag != tag && !counts_by_family(policy, tag)))
			return false;
	}
	return label.count;
}

Citadel__PeerVerdict policy_judge_offered_tag(struct policy *policy, uint32_t peer,
					      const char *name, bool integrity)
{
	uint32_t tag = tag_find(policy, name);
	bool declared = tag && counts_by_family(policy, tag);
	bool named = tag && rule_exists_for_peer(policy, tag, peer);

	/* The peer must not learn whether a process here has made a tag. */
	if (!declared && !named)
		return VERDICT(UNKNOWN_TAG);
	if (is_integrity(tag) != integrity)
		return VERDICT(OTHER_KIND);
	return named || rule_exists_for_peer(policy, tag_family(policy, tag), peer)
		       ? VERDICT(AGREED)
		       : VERDICT(NOT_RELEASED);
}
