// SPDX-License-Identifier: Apache-2.0
/* The calls that take one step and little code. */
#include "monitor/monitor.h"

bool check_undamaged(struct exchange *exchange)
{
	return !exchange->relay->damaged ||
	       FAIL(&exchange->problem, INVALID, "the file's security.citadel xattr is damaged");
}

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

void grant_label(struct exchange *exchange)
{
	exchange->reply.granted = true;
	exchange->reply.label =
		(ProtobufCBinaryData){ exchange->label.size, exchange->label.bytes };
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

bool handle_status(struct monitor *monitor, struct exchange *exchange)
{
	struct arena *arena = &exchange->arena;
	Citadel__MonitorStatus *status = arena_message(arena, &citadel__monitor_status__descriptor);
	struct state *state = arena_alloc(arena, sizeof(*state));

	if (!arena_succeeded(arena, &exchange->problem))
		return false;
	*state = state_read(&monitor->sql);
	status->version = CITADEL_VERSION;
	status->host = monitor->host;
	status->monitor_key =
		(ProtobufCBinaryData){ sizeof(monitor->public_key), monitor->public_key };
	if (state->has_owner)
		status->owner_key =
			(ProtobufCBinaryData){ sizeof(state->owner_key), state->owner_key };
	status->policy_serial = state->serial;
	if (state->size)
		status->policy_hash = (ProtobufCBinaryData){ sizeof(state->hash), state->hash };
	status->permissive = policy_settings(monitor->policy)->permissive;
	/* Labelled processes can steer these two. */
	if (exchange->relay->admin) {
		status->store_version = store_version(&monitor->store);
		status->decisions = monitor->decisions;
	}
	exchange->result.result_case = CITADEL__RESULT__RESULT_STATUS;
	exchange->result.status = status;
	return true;
}

bool handle_provision(struct monitor *monitor, struct exchange *exchange)
{
	ProtobufCBinaryData key = exchange->call->provision->owner_key;
	uint8_t converted[crypto_box_PUBLICKEYBYTES];
	struct problem *problem = &exchange->problem;

	if (state_read(&monitor->sql).has_owner)
		return FAIL(problem, REFUSED, "the monitor already has an owner");
	/* An owner cannot be replaced, so a key that could never sign or unseal must not get in. */
	if (key.len != crypto_sign_PUBLICKEYBYTES ||
	    crypto_sign_ed25519_pk_to_curve25519(converted, key.data) != 0)
		return FAIL(problem, INVALID, "the owner's key is not an Ed25519 public key");
	state_set_owner(&monitor->sql, key.data);
	return sql_succeeded(&monitor->sql, problem) && store_commit(&monitor->store, problem) &&
	       handle_status(monitor, exchange);
}

bool handle_download(struct monitor *monitor, struct exchange *exchange)
{
	Citadel__Piece *piece = arena_message(&exchange->arena, &citadel__piece__descriptor);
	uint64_t offset = exchange->call->download->offset;
	struct state state = state_read(&monitor->sql);

	if (!arena_succeeded(&exchange->arena, &exchange->problem))
		return false;
	if (!state.size)
		return FAIL(&exchange->problem, NOT_FOUND, "no policy has been applied");
	piece->serial = state.serial;
	piece->total = state.size;
	/* Past the end is no error: a shorter bundle may have come in, as `serial` will show. */
	if (offset < state.size)
		piece->data = state_read_piece(&monitor->sql, offset, &exchange->arena);
	exchange->result.result_case = CITADEL__RESULT__RESULT_PIECE;
	exchange->result.piece = piece;
	return true;
}
