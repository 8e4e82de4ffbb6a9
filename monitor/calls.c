// SPDX-License-Identifier: Apache-2.0
/* The calls that take one step and little code. */
#include <stdlib.h>

#include "monitor/attest.h"
#include "monitor/gate.h"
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
	struct problem trouble;

	if (!arena_succeeded(arena, &exchange->problem))
		return false;
	*state = state_read(&monitor->sql);
	status->version = CITADEL_VERSION;
	status->host = monitor->host;
	status->monitor_key = (ProtobufCBinaryData){ KEY_SIZE, monitor->keys.link };
	status->owner_key = (ProtobufCBinaryData){ KEY_SIZE, state->owner_key };
	status->order_serial = state->order_serial;
	status->keys_guarded = gate_is_in_force();
	status->policy_serial = state->serial;
	if (state->size)
		status->policy_hash = (ProtobufCBinaryData){ sizeof(state->hash), state->hash };
	status->permissive = policy_settings(monitor->policy)->permissive;
	/* Labelled processes can steer these. */
	if (exchange->relay->admin) {
		status->store_version = store_version(&monitor->store);
		status->decisions = monitor->decisions;
		if (!audit_check(&monitor->audit, &trouble))
			status->log_problem = arena_printf(arena, "%s", trouble.cause);
		if (!store_reserve(&monitor->store, &trouble))
			status->store_problem = arena_printf(arena, "%s", trouble.cause);
	}
	exchange->result.result_case = CITADEL__RESULT__RESULT_STATUS;
	exchange->result.status = status;
	return true;
}

bool handle_attest(struct monitor *monitor, struct exchange *exchange)
{
	struct arena *arena = &exchange->arena;
	Citadel__Evidence *evidence = arena_message(arena, &citadel__evidence__descriptor);
	const Citadel__MonitorStatus *status;

	if (!handle_status(monitor, exchange) || !sql_succeeded(&monitor->sql, &exchange->problem))
		return false;
	status = exchange->result.status;
	evidence->host = status->host;
	evidence->key = status->monitor_key;
	evidence->owner_key = status->owner_key;
	evidence->policy_hash = status->policy_hash;
	evidence->store_version = status->store_version;
	exchange->result.result_case = CITADEL__RESULT__RESULT_EVIDENCE;
	exchange->result.evidence = evidence;
	return attest(evidence, exchange->call->attest->nonce, arena, &exchange->problem);
}

bool handle_log(struct monitor *monitor, struct exchange *exchange)
{
	Citadel__LogEnd *end = arena_message(&exchange->arena, &citadel__log_end__descriptor);
	Citadel__LogHead head = CITADEL__LOG_HEAD__INIT;
	ProtobufCBinaryData file;
	struct mark last;

	head.nonce = exchange->call->log->nonce;
	if (head.nonce.len > KEY_SIZE)
		return FAIL(&exchange->problem, INVALID, "the nonce may be at most %d bytes",
			    KEY_SIZE);
	if (exchange->call->log->exported)
		audit_note_export(&monitor->audit, exchange->call->log->exported, exchange->now);
	audit_flush(&monitor->audit, exchange->now);
	last = vault_log_head();
	head.number = last.version;
	head.hash = (ProtobufCBinaryData){ sizeof(last.hash), last.hash };
	head.time = exchange->now;
	if (!arena_succeeded(&exchange->arena, &exchange->problem) ||
	    !envelope_seal(&envelope_log_head, &head, vault_sign, NULL, &file, &exchange->problem))
		return false;
	end->head = arena_copy(&exchange->arena, file);
	free(file.data);
	end->signer = (ProtobufCBinaryData){ KEY_SIZE, monitor->keys.signer };
	/* What the owner is told is on the disk, the kernel has been told first. */
	monitor_send_memento(monitor);
	end->written = monitor->memento.log.version;
	exchange->result.result_case = CITADEL__RESULT__RESULT_LOG;
	exchange->result.log = end;
	return true;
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
