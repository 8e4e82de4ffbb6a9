// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/orders.h"

#include <inttypes.h>
#include <sodium.h>
#include <string.h>

#include "common/rows/credential.h"
#include "monitor/core/commit.h"
#include "monitor/core/epoch.h"
#include "monitor/core/secrets.h"
#include "monitor/core/signing_keys.h"
#include "monitor/requests/bind.h"
#include "monitor/requests/rotate.h"
#include "monitor/requests/status.h"

/* A repair or a restore is relayed many times, always on one descriptor. */
static bool is_under_way(const struct monitor *monitor, const struct exchange *exchange,
			 const Citadel__Order *order, const struct state *state)
{
	return (order->order_case == CITADEL__ORDER__ORDER_REPAIR ||
		order->order_case == CITADEL__ORDER__ORDER_RESTORE) &&
	       order->serial == state->order_serial && monitor->order.active &&
	       monitor->order.handle == exchange->relay->handle;
}

/* Returns NULL if it is of a kind that goes with the request, and else what it should be for. */
static const char *other_kind(const struct exchange *exchange, const Citadel__Order *order)
{
	Citadel__Order__OrderCase kind = order->order_case;

	if (exchange->call->call_case == CITADEL__CALL__CALL_RESTORE)
		return kind == CITADEL__ORDER__ORDER_RESTORE ? NULL : "restore an archive";
	if (exchange->relay->action == CITADEL__ACTION__ACTION_RELABEL)
		return kind == CITADEL__ORDER__ORDER_REPAIR ? NULL : "repair labels";
	return kind == CITADEL__ORDER__ORDER_ROTATION || kind == CITADEL__ORDER__ORDER_SECRET ||
			       kind == CITADEL__ORDER__ORDER_SIGNING_KEY ||
			       kind == CITADEL__ORDER__ORDER_BINDING
		       ? NULL
		       : "rotate the owner's key or change a secret";
}

static bool check_order(const struct monitor *monitor, struct exchange *exchange,
			const Citadel__Order *order, const struct state *state)
{
	const char *wanted = other_kind(exchange, order);
	struct problem *problem = &exchange->problem;

	if (order->order_case == CITADEL__ORDER__ORDER_HANDOVER)
		return FAIL(problem, REFUSED, "the monitor is running, and has its data key");
	if (monitor->binding.unconfirmed && order->order_case != CITADEL__ORDER__ORDER_BINDING)
		return FAIL(problem, REFUSED, STORE_UNCONFIRMED);
	if (wanted)
		return FAIL(problem, INVALID, "this is not an order to %s", wanted);
	if (order->monitor_key.len != KEY_SIZE ||
	    memcmp(order->monitor_key.data, monitor->keys.link, KEY_SIZE) != 0)
		return FAIL(problem, REFUSED, "the order was signed for another monitor");
	if (order->serial <= state->order_serial && !is_under_way(monitor, exchange, order, state))
		return FAIL(problem, REFUSED,
			    "the order is no newer than the last (serial %" PRIu64
			    " against %" PRIu64
			    "), so it may be a replay; sign it again, with --after %" PRIu64
			    " if a clock was ahead",
			    order->serial, state->order_serial, state->order_serial);
	return true;
}

bool order_begin(struct monitor *monitor, struct exchange *exchange, const Citadel__Order *order,
		 const struct state *state, const char *what)
{
	if (order->serial == state->order_serial)
		return true;
	state_set_owner(&monitor->sql, state->owner_key, order->serial);
	if (!monitor_commit_act(monitor, LOG_KIND(OWNER), &exchange->problem,
				"the owner ordered %s, serial %" PRIu64, what, order->serial))
		return false;
	monitor->order = (struct under_way){ true, exchange->relay->handle };
	return true;
}

static bool repair(struct monitor *monitor, struct exchange *exchange, const Citadel__Order *order,
		   const struct state *state)
{
	const Citadel__Relay *relay = exchange->relay;
	struct problem *problem = &exchange->problem;

	if (!policy_repair(monitor->policy, relay->damaged ? NULL : &relay->object,
			   order->repair->label, &exchange->label, problem) ||
	    !order_begin(monitor, exchange, order, state, "unknown labels repaired"))
		return false;
	exchange->reply.descend = true;
	grant_label(exchange);
	return true;
}

static bool change_secret(struct monitor *monitor, struct exchange *exchange,
			  const Citadel__Order *order, const struct state *state)
{
	const Citadel__SecretOrder *secret = order->secret;
	struct problem *problem = &exchange->problem;

	if (!policy_check_secret_name(secret->name, problem) ||
	    !(secret->sealed.len ? secrets_set(&monitor->sql, secret->name, secret->sealed,
					       exchange->now, &exchange->arena, problem)
				 : secrets_remove(&monitor->sql, secret->name, problem)))
		return false;
	state_set_owner(&monitor->sql, state->owner_key, order->serial);
	if (!monitor_commit_act(monitor, LOG_KIND(OWNER), problem,
				"the owner %s the secret %s, serial %" PRIu64,
				secret->sealed.len ? "set" : "removed", secret->name,
				order->serial))
		return false;
	monitor->order.active = false;
	monitor_send_epoch(monitor, exchange->now);
	return handle_status(monitor, exchange);
}

static bool change_key(struct monitor *monitor, struct exchange *exchange,
		       const Citadel__Order *order, const struct state *state)
{
	const Citadel__KeyOrder *key = order->signing_key;
	const char *done = key->sealed.len ? "imported" : "made";
	struct problem *problem = &exchange->problem;

	if (!policy_check_key_name(key->name, problem) ||
	    !signing_keys_change(&monitor->sql, key, exchange->now, problem))
		return false;
	state_set_owner(&monitor->sql, state->owner_key, order->serial);
	if (!monitor_commit_act(monitor, LOG_KIND(OWNER), problem,
				"the owner %s the key %s, serial %" PRIu64,
				key->type ? done : "removed", key->name, order->serial))
		return false;
	monitor->order.active = false;
	return handle_status(monitor, exchange);
}

bool handle_secrets(struct monitor *monitor, struct exchange *exchange)
{
	exchange->result.result_case = CITADEL__RESULT__RESULT_SECRETS;
	exchange->result.secrets = secrets_list(&monitor->sql, &exchange->arena);
	return arena_succeeded(&exchange->arena, &exchange->problem);
}

const Citadel__Order *order_open(struct monitor *monitor, struct exchange *exchange,
				 ProtobufCBinaryData file, struct state *state)
{
	const Citadel__Order *order;

	*state = state_read(&monitor->sql);
	if (!sql_succeeded(&monitor->sql, &exchange->problem))
		return NULL;
	order = envelope_open(&envelope_order, file, state->owner_key, NULL, &exchange->arena,
			      &exchange->problem);
	return order && check_order(monitor, exchange, order, state) ? order : NULL;
}

bool handle_order(struct monitor *monitor, struct exchange *exchange)
{
	struct state state;
	const Citadel__Order *order =
		order_open(monitor, exchange, exchange->call->order->order, &state);

	if (!order)
		return false;
	if (order->order_case == CITADEL__ORDER__ORDER_SECRET)
		return change_secret(monitor, exchange, order, &state);
	if (order->order_case == CITADEL__ORDER__ORDER_SIGNING_KEY)
		return change_key(monitor, exchange, order, &state);
	if (order->order_case == CITADEL__ORDER__ORDER_BINDING)
		return bind_store(monitor, exchange, order, &state);
	return order->order_case == CITADEL__ORDER__ORDER_REPAIR
		       ? repair(monitor, exchange, order, &state)
		       : rotate_keys(monitor, exchange, order);
}
