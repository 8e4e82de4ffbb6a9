// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/gateway.h"

#include <stdio.h>
#include <string.h>

#include "common/policy/reach.h"
#include "common/rows/syntax.h"
#include "common/util/text.h"
#include "monitor/core/events.h"
#include "monitor/core/secrets.h"

#define MAX_CAUSE 255
/* What fits in a Result. */
#define MAX_REACH 32000

bool handle_network(struct monitor *monitor, struct exchange *exchange)
{
	Citadel__Network *network = arena_message(&exchange->arena, &citadel__network__descriptor);

	if (!arena_succeeded(&exchange->arena, &exchange->problem))
		return false;
	network->monitor_key = (ProtobufCBinaryData){ KEY_SIZE, monitor->keys.link };
	network->has_requests =
		policy_has_requests(monitor->policy, exchange->relay->caller, exchange->now);
	exchange->result.result_case = CITADEL__RESULT__RESULT_NETWORK;
	exchange->result.network = network;
	return true;
}

/* Returns why what the policy allows cannot go ahead, or NULL. */
static const char *prepare(struct monitor *monitor, struct exchange *exchange,
			   struct policy_reach *reach)
{
	for (size_t i = 0; i < reach->reply.n_credentials; i++) {
		Citadel__Credential *credential = reach->reply.credentials[i];

		credential->secret =
			secrets_read(&monitor->sql, credential->name, &exchange->arena);
		if (!credential->secret.len)
			return arena_printf(
				&exchange->arena,
				"a row of credentials names the secret '%s', which is not set; the owner can run 'citadel secret set %s'",
				credential->name, credential->name);
	}
	if (citadel__reach__get_packed_size(&reach->reply) > MAX_REACH)
		return "the secrets, headers and certificates for this request are too long together";
	if (!monitor_can_log_exception(monitor, &reach->question))
		return "the log has no room to record it";
	return NULL;
}

static void log_allowed(struct monitor *monitor, const struct policy_reach *reach, uint64_t now)
{
	Citadel__Question answer = reach->question;

	monitor_log_exception(monitor, &reach->question, now);
	answer.operation = CITADEL__OPERATION__OPERATION_READ;
	if (reach->both_ways)
		monitor_log_exception(monitor, &answer, now);
}

static void offer_record(struct exchange *exchange, struct policy_reach *reach)
{
	char *cause =
		arena_printf(&exchange->arena, "%.*s", MAX_CAUSE, reach->cause ? reach->cause : "");

	text_make_printable(cause);
	reach->question.subject = NULL;
	exchange->reply.refused = &reach->question;
	exchange->reply.cause = (ProtobufCBinaryData){ strlen(cause), (uint8_t *)cause };
}

bool handle_reach(struct monitor *monitor, struct exchange *exchange)
{
	struct policy_reach *reach = arena_alloc(&exchange->arena, sizeof(*reach));
	const Citadel__ReachCall *call = exchange->call->reach;

	if (!arena_succeeded(&exchange->arena, &exchange->problem) ||
	    !policy_reach(monitor->policy, exchange->relay, call, exchange->now, &exchange->arena,
			  reach, &exchange->problem))
		return false;
	if (reach->reply.allowed && (reach->cause = prepare(monitor, exchange, reach))) {
		citadel__reach__init(&reach->reply);
		reach->reply.refusal = arena_printf(&exchange->arena, "%s\n", reach->cause);
	}
	if (reach->reply.allowed && !call->look_up)
		log_allowed(monitor, reach, exchange->now);
	if (!reach->reply.allowed && !call->quiet)
		offer_record(exchange, reach);
	exchange->reply.granted = reach->reply.allowed && exchange->relay->for_pass;
	exchange->result.result_case = CITADEL__RESULT__RESULT_REACH;
	exchange->result.reach = &reach->reply;
	return true;
}

bool handle_sent(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__SentCall *call = exchange->call->sent;
	struct policy_destination destination;

	if (!policy_parse_destination(call->destination, &destination, &exchange->problem))
		return false;
	monitor_log_sent(monitor, exchange->relay->caller, destination.text, call->bytes,
			 exchange->now);
	return true;
}

bool handle_authority(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Subject *caller = exchange->relay->caller;
	uint8_t *key = arena_alloc(&exchange->arena, KEY_SIZE);

	(void)monitor;
	if (!arena_succeeded(&exchange->arena, &exchange->problem))
		return false;
	if (caller->label.len != POLICY_LABEL_ID_SIZE)
		return FAIL(&exchange->problem, INVALID, "only a label has an authority");
	vault_authority(caller->uid, caller->label.data, key);
	exchange->result.result_case = CITADEL__RESULT__RESULT_AUTHORITY;
	exchange->result.authority = (ProtobufCBinaryData){ KEY_SIZE, key };
	return true;
}
