// SPDX-License-Identifier: Apache-2.0
/* What the kernel and the monitor say of themselves. */
#include "client-lib/internal.h"

int citadel_kernel_status(struct citadel_kernel_status **status)
{
	AUTO_RESULT struct citadel_kernel_status *result = result_new(sizeof(*result));
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_STATUS, NULL);
	const Citadel__KernelStatus *wire;

	*status = NULL;
	if (!result || exchange_once(&exchange, result) < 0)
		return -1;
	/* With nothing pinned, connected or counted, the whole message may be left out. */
	wire = exchange.reply->status;
	if (wire)
		*result = (struct citadel_kernel_status){
			.monitor_key = key_or_null(wire->monitor_key),
			.key_from_command_line = wire->key_from_command_line,
			.connected = wire->connected,
			.lease_ms = wire->lease_ms,
			.questions = wire->questions,
			.refusals = wire->refusals,
			.reservations = wire->reservations,
			.labels = wire->labels,
			.hardened = wire->hardened,
			.gateway = wire->gateway,
		};
	*status = TAKE(result);
	return 0;
}

int citadel_monitor_status(struct citadel_monitor_status **status)
{
	AUTO_RESULT struct citadel_monitor_status *result = result_new(sizeof(*result));
	Citadel__StatusCall empty = CITADEL__STATUS_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_CALL, &call);
	const Citadel__MonitorStatus *wire;

	*status = NULL;
	call.call_case = CITADEL__CALL__CALL_STATUS;
	call.status = &empty;
	if (!result || exchange_once(&exchange, result) < 0)
		return -1;
	wire = exchange.answer->status;
	if (exchange.answer->result_case != CITADEL__RESULT__RESULT_STATUS ||
	    !key_or_null(wire->monitor_key) || !key_or_null(wire->owner_key))
		return fail_reply();
	*result = (struct citadel_monitor_status){
		.version = wire->version,
		.host = (enum citadel_host)wire->host,
		.monitor_key = wire->monitor_key.data,
		.owner_key = wire->owner_key.data,
		.policy_serial = wire->policy_serial,
		.policy_hash = key_or_null(wire->policy_hash),
		.permissive = wire->permissive,
		.store_version = wire->store_version,
		.decisions = wire->decisions,
		.keys_guarded = wire->keys_guarded,
		.order_serial = wire->order_serial,
		.log_problem = wire->log_problem,
		.store_problem = wire->store_problem,
		.tpm = key_or_null(wire->tpm),
		.unconfirmed = wire->unconfirmed,
		.tpm_busy = wire->tpm_busy,
		.tpm_problem = wire->tpm_problem,
		.tpm_writes = wire->tpm_writes,
	};
	*status = TAKE(result);
	return 0;
}
