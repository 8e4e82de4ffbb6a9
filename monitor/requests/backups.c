// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/backups.h"

#include <inttypes.h>

#include "common/policy/backups.h"
#include "monitor/core/commit.h"
#include "monitor/requests/orders.h"

#define STEP(name) CITADEL__RESTORE_STEP__RESTORE_STEP_##name

bool handle_backup(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__BackupCall *call = exchange->call->backup;
	struct arena *arena = &exchange->arena;
	Citadel__Backup *backup = arena_message(arena, &citadel__backup__descriptor);
	struct state state = state_read(&monitor->sql);
	Citadel__Seal seal = CITADEL__SEAL__INIT;

	if (!arena_succeeded(arena, &exchange->problem))
		return false;
	backup->owner_key = arena_copy(arena, (ProtobufCBinaryData){ KEY_SIZE, state.owner_key });
	exchange->result.result_case = CITADEL__RESULT__RESULT_BACKUP;
	exchange->result.backup = backup;
	if (!call->digest.len)
		return true;
	if (call->digest.len != crypto_generichash_BYTES)
		return FAIL(&exchange->problem, INVALID, "an archive's digest is 32 bytes");
	seal.signer = (ProtobufCBinaryData){ KEY_SIZE, monitor->keys.signer };
	seal.digest = call->digest;
	seal.time = exchange->now;
	seal.unread = call->unread;
	backup->seal = sign_as_monitor(exchange, &envelope_archive, &seal);
	return backup->seal.len &&
	       log_on_success(exchange, LOG_KIND(BACKUP),
			      arena_printf(arena, "signed the archive %s, with %" PRIu64 " unread",
					   arena_hex(arena, call->digest), call->unread));
}

bool handle_reader(struct monitor *monitor, struct exchange *exchange)
{
	if (!policy_reader(monitor->policy, exchange->relay->caller, exchange->call->reader,
			   exchange->now, &exchange->label, &exchange->problem))
		return false;
	grant_label(exchange);
	return true;
}

/* The same for every order for that part of that archive, so that one can finish another's work. */
static char *own_tag(const Citadel__Restore *restore, struct arena *arena)
{
	uint8_t hash[crypto_generichash_BYTES_MIN];

	crypto_generichash(hash, sizeof(hash), restore->only.data, restore->only.len,
			   restore->digest.data, restore->digest.len);
	return arena_printf(arena, "*restoring-%s",
			    arena_hex(arena, (ProtobufCBinaryData){ sizeof(hash), hash }));
}

static bool begin(struct monitor *monitor, struct exchange *exchange, const Citadel__Order *order,
		  const struct state *state)
{
	struct arena *arena = &exchange->arena;
	Citadel__Restoring *restoring = arena_message(arena, &citadel__restoring__descriptor);
	uint8_t *identity = arena_alloc(arena, KEY_SIZE);

	if (!arena_succeeded(arena, &exchange->problem))
		return false;
	if (!vault_open_identity(order->restore->sealed, identity))
		return FAIL(&exchange->problem, INVALID,
			    "the archive's identity was not sealed to this monitor");
	restoring->tag = own_tag(order->restore, arena);
	restoring->identity = (ProtobufCBinaryData){ KEY_SIZE, identity };
	exchange->result.result_case = CITADEL__RESULT__RESULT_RESTORING;
	exchange->result.restoring = restoring;
	return order_begin(monitor, exchange, order, state,
			   arena_printf(arena, "the archive %s restored",
					arena_hex(arena, order->restore->digest)));
}

static bool check_route(struct exchange *exchange)
{
	static const Citadel__Action actions[] = {
		[STEP(CHECK)] = CITADEL__ACTION__ACTION_CALL,
		[STEP(BEGIN)] = CITADEL__ACTION__ACTION_CALL,
		[STEP(ENTER)] = CITADEL__ACTION__ACTION_CHANGE,
		[STEP(STAGE)] = CITADEL__ACTION__ACTION_RELABEL,
		[STEP(SETTLE)] = CITADEL__ACTION__ACTION_RELABEL,
	};
	Citadel__RestoreStep step = exchange->call->restore->step;

	if (step < STEP(CHECK) || step > STEP(SETTLE) || actions[step] != exchange->relay->action)
		return FAIL(&exchange->problem, INVALID, MISROUTED);
	return step == STEP(SETTLE) || exchange->relay->admin ||
	       FAIL(&exchange->problem, REFUSED, ADMIN_ONLY);
}

bool handle_restore(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__RestoreCall *call = exchange->call->restore;
	struct restore_step step = { call->step, .names = call->label,
				     .object = exchange->relay->object };
	struct problem *problem = &exchange->problem;
	const Citadel__Order *order;
	struct state state;

	if (!check_route(exchange) || !check_undamaged(exchange))
		return false;
	if (call->step == STEP(CHECK))
		return policy_restore(monitor->policy, &step, NULL, problem);
	order = order_open(monitor, exchange, call->order, &state);
	if (!order)
		return false;
	if (order->restore->digest.len != crypto_generichash_BYTES)
		return FAIL(problem, INVALID, "an archive's digest is 32 bytes");
	if (call->step == STEP(BEGIN))
		return begin(monitor, exchange, order, &state);
	if (order->serial != state.order_serial)
		return FAIL(problem, REFUSED, "the restore has not begun");
	step.tag = own_tag(order->restore, &exchange->arena);
	step.allowed = order->restore->tags;
	if (!arena_succeeded(&exchange->arena, problem) ||
	    !policy_restore(monitor->policy, &step, &exchange->label, problem))
		return false;
	exchange->reply.descend = call->step == STEP(SETTLE);
	grant_label(exchange);
	return true;
}
