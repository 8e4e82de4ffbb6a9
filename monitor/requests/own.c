// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/own.h"

bool handle_named(struct monitor *monitor, struct exchange *exchange)
{
	exchange->result.result_case = CITADEL__RESULT__RESULT_NAMED;
	exchange->result.named = policy_list_named(monitor->policy, exchange->relay->caller,
						   exchange->call->named->below, exchange->now,
						   &exchange->arena, &exchange->problem);
	return exchange->result.named;
}

bool handle_rules(struct monitor *monitor, struct exchange *exchange)
{
	Citadel__Rules *rules = policy_list_rules(monitor->policy, exchange->relay->caller,
						  exchange->call->rules->from, &exchange->arena,
						  &exchange->problem);

	if (!rules)
		return false;
	rules->serial = state_read(&monitor->sql).serial;
	exchange->result.result_case = CITADEL__RESULT__RESULT_RULES;
	exchange->result.rules = rules;
	return true;
}

bool handle_wants(struct monitor *monitor, struct exchange *exchange)
{
	exchange->result.wants = wants_find(&monitor->wants, monitor->policy,
					    exchange->relay->caller, exchange->call->wants->index);
	if (exchange->result.wants)
		exchange->result.result_case = CITADEL__RESULT__RESULT_WANTS;
	return true;
}
