// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/log.h"

#include "monitor/core/checkpoint.h"

bool handle_log(struct monitor *monitor, struct exchange *exchange)
{
	Citadel__LogEnd *end = arena_message(&exchange->arena, &citadel__log_end__descriptor);
	Citadel__LogHead head = CITADEL__LOG_HEAD__INIT;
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
	if (!arena_succeeded(&exchange->arena, &exchange->problem))
		return false;
	end->head = sign_as_monitor(exchange, &envelope_log_head, &head);
	if (!end->head.len)
		return false;
	end->signer = (ProtobufCBinaryData){ KEY_SIZE, monitor->keys.signer };
	/* What the owner is told is on the disk, the kernel has been told first. */
	monitor_send_checkpoint(monitor);
	end->written = monitor->store.journal.head.log.version;
	exchange->result.result_case = CITADEL__RESULT__RESULT_LOG;
	exchange->result.log = end;
	return true;
}
