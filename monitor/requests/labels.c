// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/labels.h"

static bool describe(struct monitor *monitor, struct exchange *exchange, ProtobufCBinaryData label)
{
	exchange->result.result_case = CITADEL__RESULT__RESULT_LABEL;
	exchange->result.label =
		policy_describe(monitor->policy, label, &exchange->arena, &exchange->problem);
	return exchange->result.label;
}

bool handle_describe(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;

	if (relay->action == CITADEL__ACTION__ACTION_CALL)
		return describe(monitor, exchange, relay->caller->label);
	return check_undamaged(exchange) && describe(monitor, exchange, relay->object);
}

static bool relabel(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;

	if (!check_undamaged(exchange))
		return false;
	exchange->reply.descend =
		policy_may_descend(monitor->policy, relay->caller, relay->object, exchange->now);
	return policy_relabel(monitor->policy, relay->caller, relay->object, exchange->call->change,
			      exchange->now, &exchange->label, &exchange->problem);
}

bool handle_change(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;
	bool allowed =
		relay->action == CITADEL__ACTION__ACTION_RELABEL
			? relabel(monitor, exchange)
			: policy_change(monitor->policy, relay->caller, exchange->call->change,
					exchange->now, &exchange->label, &exchange->problem);

	if (!allowed)
		return false;
	grant_label(exchange);
	return describe(monitor, exchange, exchange->reply.label);
}
