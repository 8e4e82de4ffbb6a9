// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/tags.h"

static bool give_tags(struct exchange *exchange, Citadel__Tags *tags)
{
	exchange->result.result_case = CITADEL__RESULT__RESULT_TAGS;
	exchange->result.tags = tags;
	return tags;
}

bool handle_create(struct monitor *monitor, struct exchange *exchange)
{
	Citadel__Tags *made = policy_create_tag(monitor->policy, exchange->relay->caller,
						exchange->call->create->name, exchange->now,
						&exchange->arena, &exchange->problem);

	return give_tags(exchange, made) &&
	       log_on_success(exchange, LOG_KIND(TAG),
			      arena_printf(&exchange->arena, "made '%s'", made->tags[0]->name));
}

bool handle_list(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;

	return give_tags(exchange, policy_list_tags(monitor->policy,
						    relay->admin ? -1 : (int64_t)relay->caller->uid,
						    exchange->call->list->after, &exchange->arena,
						    &exchange->problem));
}
