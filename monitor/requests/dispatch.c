// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/dispatch.h"

#include <string.h>

#include "monitor/core/checkpoint.h"
#include "monitor/core/commit.h"
#include "monitor/core/events.h"
#include "monitor/requests/apply.h"
#include "monitor/requests/backups.h"
#include "monitor/requests/gateway.h"
#include "monitor/requests/keys.h"
#include "monitor/requests/labels.h"
#include "monitor/requests/links.h"
#include "monitor/requests/log.h"
#include "monitor/requests/orders.h"
#include "monitor/requests/own.h"
#include "monitor/requests/peers.h"
#include "monitor/requests/privileges.h"
#include "monitor/requests/publish.h"
#include "monitor/requests/refresh.h"
#include "monitor/requests/reviews.h"
#include "monitor/requests/status.h"
#include "monitor/requests/survey.h"
#include "monitor/requests/tags.h"
#include "monitor/requests/transfer.h"
#include "monitor/requests/why.h"

#define MAX_BODY 32768
/* Enough for eight explanations of the largest labels before they are cut to size. */
#define EXCHANGE_BUDGET ((size_t)64 << 20)

#define ROUTE(action, call) CITADEL__ACTION__ACTION_##action, CITADEL__CALL__CALL_##call

static const struct route {
	Citadel__Action action;
	Citadel__Call__CallCase call;
	bool admin_only;
	handler_fn *handle;
} routes[] = {
	{ ROUTE(CALL, DESCRIBE), false, handle_describe },
	{ ROUTE(CALL, STATUS), false, handle_status },
	{ ROUTE(CALL, ORDER), true, handle_order },
	{ ROUTE(CALL, ATTEST), true, handle_attest },
	{ ROUTE(CALL, LOG), true, handle_log },
	{ ROUTE(CALL, UPLOAD), true, handle_upload },
	{ ROUTE(CALL, DOWNLOAD), true, handle_download },
	{ ROUTE(CALL, CREATE), false, handle_create },
	{ ROUTE(CALL, LIST), false, handle_list },
	{ ROUTE(CALL, NAMED), false, handle_named },
	{ ROUTE(CALL, RULES), false, handle_rules },
	{ ROUTE(CALL, WANTS), false, handle_wants },
	{ ROUTE(CALL, SECRETS), true, handle_secrets },
	{ ROUTE(CALL, KEYS), false, handle_keys },
	{ ROUTE(CALL, SUBMISSIONS), false, handle_submissions },
	{ ROUTE(CALL, VERDICT), false, handle_verdict },
	{ ROUTE(CALL, BACKUP), true, handle_backup },
	{ ROUTE(CALL, RESTORE), true, handle_restore },
	{ ROUTE(CONNECT_NETWORK, NETWORK), false, handle_network },
	{ ROUTE(CALL, PEERS), false, handle_peers },
	{ ROUTE(SHARE_NETWORK, _NOT_SET), false, handle_share_network },
	{ ROUTE(GATEWAY, LINK), false, handle_link },
	{ ROUTE(GATEWAY, HOST), false, handle_host },
	{ ROUTE(GATEWAY, REACH), false, handle_reach },
	{ ROUTE(GATEWAY, SENT), false, handle_sent },
	{ ROUTE(GATEWAY, AUTHORITY), false, handle_authority },
	{ ROUTE(DESCRIBE, DESCRIBE), false, handle_describe },
	{ ROUTE(DESCRIBE_PROCESS, DESCRIBE), false, handle_describe },
	{ ROUTE(CHANGE, CHANGE), false, handle_change },
	{ ROUTE(CHANGE, READER), true, handle_reader },
	{ ROUTE(CHANGE, RESTORE), true, handle_restore },
	{ ROUTE(RELABEL, CHANGE), false, handle_change },
	{ ROUTE(RELABEL, RESTORE), false, handle_restore },
	{ ROUTE(RELABEL, ORDER), true, handle_order },
	{ ROUTE(APPLY, APPLY), true, handle_apply },
	{ ROUTE(APPLY, REFRESH), true, handle_refresh },
	{ ROUTE(WHY, WHY), false, handle_why },
	{ ROUTE(DELEGATE, DELEGATE), false, handle_delegate },
	{ ROUTE(TAKE_BACK, TAKE_BACK), false, handle_take_back },
	{ ROUTE(PRESENT, PRESENT), false, handle_present },
	{ ROUTE(PUBLISH, PUBLISH), false, handle_publish },
	{ ROUTE(EXAMINE, SUBMIT), false, handle_submit },
	{ ROUTE(EXAMINE, VERDICT), false, handle_verdict },
	{ ROUTE(SIGN, SIGN), false, handle_sign },
	{ ROUTE(SURVEY, SURVEY), true, handle_survey },
};

/* All that the owner needs in order to look at a store, and to accept it. */
static bool serves_unconfirmed(const struct route *route)
{
	return route->action == CITADEL__ACTION__ACTION_CALL &&
	       (route->handle == handle_status || route->handle == handle_attest ||
		route->handle == handle_log || route->handle == handle_order);
}

static bool dispatch(struct monitor *monitor, struct exchange *exchange)
{
	Citadel__Call__CallCase call = CITADEL__CALL__CALL_APPLY;
	const Citadel__Relay *relay = exchange->relay;
	struct problem *problem = &exchange->problem;

	if (!relay->caller)
		return FAIL(problem, INVALID, "the request names no caller");
	if (relay->step != CITADEL__STEP__STEP_FIRST &&
	    relay->action != CITADEL__ACTION__ACTION_APPLY)
		return FAIL(problem, INVALID, MISROUTED);
	if (relay->step == CITADEL__STEP__STEP_FIRST || relay->body.len) {
		exchange->call = arena_unpack_exactly(&exchange->arena, &citadel__call__descriptor,
						      relay->body);
		if (!exchange->call)
			return FAIL(
				problem, INVALID,
				"the call is malformed, or from a newer client than this monitor");
		call = exchange->call->call_case;
	}
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		if (routes[i].action != relay->action || routes[i].call != call)
			continue;
		/* The broker speaks for a network in this alone, and a worker never does. */
		if (relay->for_link != (call == CITADEL__CALL__CALL_LINK))
			break;
		if (routes[i].admin_only && !relay->admin)
			return FAIL(problem, REFUSED, ADMIN_ONLY);
		if (monitor->binding.unconfirmed && !serves_unconfirmed(&routes[i]))
			return FAIL(problem, REFUSED, STORE_UNCONFIRMED);
		return routes[i].handle(monitor, exchange);
	}
	return FAIL(problem, INVALID, MISROUTED);
}

static bool has_name(const Citadel__Label *label, const char *name)
{
	for (size_t i = 0; i < label->n_secrecy; i++)
		if (strcmp(label->secrecy[i], name) == 0)
			return true;
	return false;
}

/* Nobody could read a file whose label was unknown, so its repair counts as a removal. */
static void note_removal(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;
	struct problem unknown;
	const Citadel__Label *from =
		policy_describe(monitor->policy, relay->object, &exchange->arena, &unknown);
	const Citadel__Label *to =
		policy_describe(monitor->policy, exchange->reply.label, &exchange->arena, &unknown);
	bool loses = relay->damaged || !from || !to;

	for (size_t i = 0; !loses && i < from->n_secrecy; i++)
		loses = !has_name(to, from->secrecy[i]);
	if (!loses)
		return;
	exchange->log_kind = LOG_KIND(REMOVAL);
	exchange->log_text = from && !relay->damaged ? "files here may lose a secrecy tag"
						     : "files here may lose an unknown label";
}

static bool is_restore(const struct exchange *exchange)
{
	return exchange->call && exchange->call->call_case == CITADEL__CALL__CALL_RESTORE;
}

/* Once such an exchange has been handled, the owner's signature has been checked. */
static bool is_owners(const struct exchange *exchange)
{
	return exchange->relay->action == CITADEL__ACTION__ACTION_APPLY ||
	       (exchange->call && exchange->call->call_case == CITADEL__CALL__CALL_ORDER) ||
	       (is_restore(exchange) &&
		exchange->call->restore->step != CITADEL__RESTORE_STEP__RESTORE_STEP_CHECK);
}

/* An apply goes on to label its paths meanwhile, and only its last reply waits. */
static bool acknowledges_act(const struct exchange *exchange)
{
	return is_owners(exchange) && !exchange->prompt && !exchange->reply.instruction &&
	       exchange->relay->step != CITADEL__STEP__STEP_TRANSITION &&
	       !(exchange->call && exchange->call->call_case == CITADEL__CALL__CALL_REFRESH);
}

static bool needs_record(const struct exchange *exchange)
{
	return exchange->log_kind == LOG_KIND(PUBLISH) || exchange->log_kind == LOG_KIND(REMOVAL);
}

static bool not_recorded(struct exchange *exchange, const struct problem *why)
{
	struct problem cause = *why;
	/* What follows a colon is the detail, and stays last. */
	int length = (int)strcspn(cause.cause, ":");

	problem_set(&exchange->problem, cause.code, "%.*s, so %s%.300s", length, cause.cause,
		    exchange->log_kind == LOG_KIND(PUBLISH) ? "nothing can be published"
							    : "no tag can be removed",
		    cause.cause + length);
	return false;
}

static bool carry_out(struct monitor *monitor, struct exchange *exchange)
{
	struct problem *problem = &exchange->problem;
	bool handled = dispatch(monitor, exchange);

	if (!sql_succeeded(&monitor->sql, problem) || !handled ||
	    !arena_succeeded(&exchange->arena, problem))
		return false;
	if (citadel__result__get_packed_size(&exchange->result) > MAX_BODY)
		return FAIL(problem, LIMIT, "the result is too large to send");
	/* A restore takes off only its own tag. */
	if (exchange->relay->action == CITADEL__ACTION__ACTION_RELABEL && !is_restore(exchange))
		note_removal(monitor, exchange);
	if (!(is_owners(exchange) ? monitor_commit_owners : monitor_commit)(monitor, problem))
		return false;
	if (acknowledges_act(exchange))
		exchange->awaits = binding_pending_act(&monitor->binding);
	return !needs_record(exchange) || monitor_record_request(monitor, exchange) ||
	       not_recorded(exchange, problem);
}

/* Takes back all that the handler offered but `descend`, which does not depend on success. */
static void refuse(struct exchange *exchange)
{
	bool descend = exchange->reply.descend;

	citadel__relay_reply__init(&exchange->reply);
	citadel__result__init(&exchange->result);
	exchange->awaits = 0;
	exchange->reply.descend = descend;
	exchange->result.code = exchange->problem.code;
	exchange->result.message = exchange->problem.cause;
	exchange->result.line = exchange->problem.line;
}

/* So that `citadel why` knows of it. A digest that did not match stays with the caller. */
static void offer_cause(struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;
	char *cause = exchange->problem.cause;

	if ((exchange->problem.code == CITADEL__CODE__CODE_REFUSED ||
	     exchange->problem.code == CITADEL__CODE__CODE_LIMIT) &&
	    (relay->action == CITADEL__ACTION__ACTION_CHANGE ||
	     relay->action == CITADEL__ACTION__ACTION_RELABEL ||
	     relay->action == CITADEL__ACTION__ACTION_SIGN ||
	     ((relay->action == CITADEL__ACTION__ACTION_PUBLISH ||
	       relay->action == CITADEL__ACTION__ACTION_EXAMINE) &&
	      !relay->resolved)))
		exchange->reply.cause = (ProtobufCBinaryData){ strlen(cause), (uint8_t *)cause };
}

static void send_reply(struct monitor *monitor, struct exchange *exchange)
{
	uint8_t body[MAX_BODY];
	Citadel__RelayReply reply = exchange->reply;
	/* The client is to hear why it failed before the kernel stops waiting. */
	uint64_t patience_ms = (uint64_t)policy_settings(monitor->policy)->wait_seconds * 800;

	reply.id = exchange->relay->id;
	reply.body = (ProtobufCBinaryData){ citadel__result__pack(&exchange->result, body), body };
	if (exchange->result.result_case == CITADEL__RESULT__RESULT_EVIDENCE &&
	    attest_needs_quote(exchange->result.evidence))
		quotes_add(&monitor->quotes, &monitor->link, exchange, patience_ms);
	else if (exchange->awaits > monitor->binding.recorded)
		postponed_add(&monitor->postponed, &monitor->link, &reply, exchange->awaits,
			      patience_ms);
	else
		LINK_SEND(&monitor->link, REPLY, .reply = &reply);
	if (exchange->arena.wipes)
		sodium_memzero(body, reply.body.len);
	arena_clear(&exchange->arena);
}

/* All share one wait for the disk, and whoever has been answered meanwhile does not wait at all. */
void monitor_send_held(struct monitor *monitor)
{
	struct problem problem;
	bool recorded;

	if (!monitor->held)
		return;
	link_flush(&monitor->link);
	recorded = audit_sync(&monitor->audit, monitor->exchanges[0].now, &problem);
	/* So that no later monitor of this boot takes a log without these records for whole. */
	monitor_send_checkpoint(monitor);
	for (size_t i = 0; i < monitor->held; i++) {
		struct exchange *exchange = &monitor->exchanges[i];

		if (!recorded) {
			not_recorded(exchange, &problem);
			refuse(exchange);
			/* The record may yet reach the disk. */
			monitor_log_request(monitor, exchange, LOG_KIND(REFUSAL),
					    exchange->problem.cause);
		}
		send_reply(monitor, exchange);
	}
	monitor->held = 0;
	link_flush(&monitor->link);
}

void monitor_relay(struct monitor *monitor, const Citadel__Relay *relay, uint64_t now)
{
	struct exchange *exchange;

	/* What was granted under one policy and owner is settled before there can be another. */
	if (monitor->held == MAX_HELD ||
	    (relay->admin && (relay->action == CITADEL__ACTION__ACTION_APPLY ||
			      relay->action == CITADEL__ACTION__ACTION_CALL)))
		monitor_send_held(monitor);
	exchange = &monitor->exchanges[monitor->held];
	*exchange = (struct exchange){
		.relay = relay,
		.now = now,
		.arena.budget = EXCHANGE_BUDGET,
		.reply = CITADEL__RELAY_REPLY__INIT,
		.result = CITADEL__RESULT__INIT,
	};
	if (!carry_out(monitor, exchange)) {
		store_rollback(&monitor->store);
		refuse(exchange);
		offer_cause(exchange);
		if (exchange->problem.code == CITADEL__CODE__CODE_REFUSED)
			monitor_log_request(monitor, exchange, LOG_KIND(REFUSAL),
					    exchange->problem.cause);
	} else if (needs_record(exchange)) {
		monitor->held++;
		return;
	} else if (exchange->log_text) {
		monitor_log_request(monitor, exchange, exchange->log_kind, exchange->log_text);
	}
	send_reply(monitor, exchange);
}
