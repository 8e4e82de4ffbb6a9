// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/privileges.h"

#include <string.h>

#include "common/formats/token.h"

bool handle_delegate(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;
	Citadel__RelayReply *reply = &exchange->reply;
	struct arena *arena = &exchange->arena;
	struct policy_delegation delegation;
	size_t size;

	if (!policy_delegate(monitor->policy, relay->caller, relay->object,
			     exchange->call->delegate, exchange->now, &delegation,
			     &exchange->problem))
		return false;
	size = citadel__privilege__get_packed_size(&delegation.privilege);
	if (size > 2048)
		return FAIL(&exchange->problem, LIMIT, "the caller has too many groups");
	reply->privilege.data = arena_alloc(arena, size);
	if (!arena_succeeded(arena, &exchange->problem))
		return false;
	if (!delegation.withheld)
		reply->privilege.len =
			citadel__privilege__pack(&delegation.privilege, reply->privilege.data);
	reply->basis = delegation.basis;
	reply->may_tell = delegation.may_tell;
	reply->granted = true;
	if (delegation.withheld)
		return log_on_success(
			exchange, LOG_KIND(REFUSAL),
			arena_printf(arena, "data may not flow to pid %u, so nothing was delegated",
				     relay->peer));
	return log_on_success(
		exchange, LOG_KIND(DELEGATION),
		arena_printf(arena, "%s %s to pid %u", delegation.basis ? "passed on" : "gave",
			     policy_spell_privilege(monitor->policy, &delegation.privilege, arena),
			     relay->peer));
}

bool handle_take_back(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;
	struct arena *arena = &exchange->arena;
	const Citadel__Privilege *privilege =
		arena_unpack(arena, &citadel__privilege__descriptor, relay->privilege);
	const char *words = policy_spell_privilege(monitor->policy, privilege, arena);

	exchange->reply.granted = policy_take_back(monitor->policy, relay->caller, relay->object,
						   exchange->now, &exchange->problem);
	return exchange->reply.granted &&
	       log_on_success(exchange, LOG_KIND(DELEGATION),
			      arena_printf(arena, "took %s back from pid %u", words, relay->peer));
}

bool handle_present(struct monitor *monitor, struct exchange *exchange)
{
	struct problem *problem = &exchange->problem;
	struct arena *arena = &exchange->arena;
	const Citadel__Token *token = token_open(exchange->call->present->token, arena, problem);

	if (!token)
		return false;
	if (memcmp(token->monitor_key.data, monitor->keys.link, KEY_SIZE) != 0)
		return FAIL(problem, REFUSED, "the token was signed for another monitor");
	if (monitor->postponed.count >= MAX_POSTPONED_TOKENS)
		return FAIL(problem, LIMIT, "%d tokens are waiting for the TPM; try again",
			    MAX_POSTPONED_TOKENS);
	exchange->reply.granted = policy_present(monitor->policy, exchange->relay->caller, token,
						 exchange->now, &exchange->reply.token, problem) &&
				  binding_admit_token(&monitor->binding, token->expires,
						      exchange->now, &exchange->awaits, problem);
	return exchange->reply.granted &&
	       log_on_success(exchange, LOG_KIND(TOKEN),
			      arena_printf(arena, "presented token %s for '%s', signed by key:%s",
					   arena_hex(arena, token->id), token->tag,
					   arena_hex(arena, token->signer)));
}
