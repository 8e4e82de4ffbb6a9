// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/status.h"

#include "monitor/core/lost_labels.h"
#include "monitor/crypto/gate.h"
#include "monitor/host/attest.h"

static void describe_binding(struct binding *binding, struct exchange *exchange,
			     Citadel__MonitorStatus *status)
{
	const char *trouble = binding_trouble(binding);
	struct binding_row row = binding_row_read(binding->sql);

	status->unconfirmed = binding->unconfirmed;
	if (row.bound)
		status->tpm = arena_copy(&exchange->arena,
					 (ProtobufCBinaryData){ sizeof(row.tpm), row.tpm });
	if (!exchange->relay->admin)
		return;
	status->tpm_busy = binding_is_busy(binding);
	status->tpm_writes = binding->writes;
	if (trouble)
		status->tpm_problem = arena_text(&exchange->arena, trouble);
}

static void list_former_keys(struct public_keys *keys, struct arena *arena,
			     Citadel__MonitorStatus *status)
{
	status->former_keys = arena_alloc(arena, MAX_FORMER_KEYS * sizeof(*status->former_keys));
	for (size_t i = 0; status->former_keys && i < keys->former_count; i++)
		status->former_keys[status->n_former_keys++] =
			(ProtobufCBinaryData){ KEY_SIZE, keys->former[i] };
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
	list_former_keys(&monitor->keys, arena, status);
	describe_binding(&monitor->binding, exchange, status);
	lost_labels_list(&monitor->sql, exchange->relay, status, arena);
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
	evidence->bound_to = status->tpm;
	evidence->challenge = (ProtobufCBinaryData){ KEY_SIZE, monitor->binding.challenge };
	/* Root could hide from the owner that an act was never acknowledged. */
	if (status->unconfirmed || binding_pending_act(&monitor->binding))
		evidence->stage = CITADEL__STAGE__STAGE_UNCONFIRMED;
	if (exchange->call->attest->for_rotation) {
		citadel__evidence__init(evidence);
		evidence->host = status->host;
		evidence->stage = CITADEL__STAGE__STAGE_ROTATING;
		evidence->key = (ProtobufCBinaryData){ KEY_SIZE, monitor->keys.one_time };
	}
	exchange->result.result_case = CITADEL__RESULT__RESULT_EVIDENCE;
	exchange->result.evidence = evidence;
	/* The quote is added as the reply is sent. */
	return attest_check_nonce(exchange->call->attest->nonce, &exchange->problem);
}
