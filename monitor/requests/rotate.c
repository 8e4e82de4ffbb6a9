// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/rotate.h"

#include <inttypes.h>
#include <string.h>

#include "monitor/core/checkpoint.h"
#include "monitor/core/commit.h"
#include "monitor/core/epoch.h"
#include "monitor/core/secrets.h"
#include "monitor/core/signing_keys.h"
#include "monitor/host/attest.h"
#include "monitor/requests/status.h"

static const char *hex_of(struct exchange *exchange, uint8_t key[KEY_SIZE])
{
	return arena_hex(&exchange->arena, (ProtobufCBinaryData){ KEY_SIZE, key });
}

static void end_old_acts(struct monitor *monitor)
{
	monitor->order.active = false;
	/* A bundle for the old keys may have been verified, and not yet be in force. */
	staging_discard(&monitor->staging);
}

static bool replace_owner(struct monitor *monitor, struct exchange *exchange,
			  const Citadel__Order *order)
{
	ProtobufCBinaryData key = order->rotation->owner_key;
	char hex[2 * KEY_SIZE + 1];

	/* With a key that could never sign or unseal, there would be no owner ever again. */
	if (!keys_is_owner_key(key))
		return FAIL(&exchange->problem, INVALID,
			    "the new owner's key is not an Ed25519 public key");
	state_set_owner(&monitor->sql, key.data, order->serial);
	sodium_bin2hex(hex, sizeof(hex), key.data, key.len);
	if (!monitor_commit_act(monitor, LOG_KIND(OWNER), &exchange->problem,
				"the owner handed over to %s, serial %" PRIu64, hex, order->serial))
		return false;
	end_old_acts(monitor);
	journal_set_owner(&monitor->store.journal, key.data);
	audit_flush(&monitor->audit, exchange->now);
	audit_set_owner(&monitor->audit, key.data);
	audit_announce(&monitor->audit, LOG_KIND(OWNER), exchange->now, "the owner is now %s", hex);
	return true;
}

/* The public side of a new data key. */
struct successor {
	uint8_t link[KEY_SIZE];
	uint8_t owner[KEY_SIZE];
};

static bool stage(struct monitor *monitor, ProtobufCBinaryData succession, struct successor *next,
		  struct problem *problem)
{
	struct keys keys;
	bool staged;

	if (!rotation_stage(succession, &keys, next->link))
		return FAIL(
			problem, REFUSED,
			"the new data key is not for this monitor, or it has restarted since it was attested; attest it again");
	memcpy(next->owner, keys.owner_key, KEY_SIZE);
	staged = store_rebuild(&monitor->store, problem) &&
		 store_reserve(&monitor->store, problem) &&
		 journal_stage_keys(&monitor->store.journal, &keys, problem);
	sodium_memzero(&keys, sizeof(keys));
	return staged;
}

/* All that can fail and leave the store as it was. */
static bool prepare(struct monitor *monitor, struct exchange *exchange, const Citadel__Order *order,
		    struct successor *next)
{
	struct problem *problem = &exchange->problem;
	const char *text;

	if (order->rotation->owner_key.len)
		return FAIL(problem, INVALID, "the order names the next owner twice");
	if (monitor->link.age == MAX_FORMER_KEYS)
		return FAIL(
			problem, LIMIT,
			"the kernel has pinned the oldest key that the monitor keeps; first boot with the present one in citadel.key=");
	if (!stage(monitor, order->rotation->succession, next, problem) ||
	    !secrets_rewrap(&monitor->sql, problem) || !signing_keys_rewrap(&monitor->sql, problem))
		return false;
	state_set_owner(&monitor->sql, next->owner, order->serial);
	text = arena_printf(
		&exchange->arena,
		"the owner replaced the data key, for the monitor %s and the owner %s, serial %" PRIu64,
		hex_of(exchange, next->link), hex_of(exchange, next->owner), order->serial);
	return arena_succeeded(&exchange->arena, problem) &&
	       monitor_record_act(monitor, LOG_KIND(OWNER), text, problem);
}

static bool replace_data_key(struct monitor *monitor, struct exchange *exchange,
			     const Citadel__Order *order)
{
	struct successor next;

	if (!prepare(monitor, exchange, order, &next))
		return false;
	/* The snapshot leaves behind every earlier state that the kernel may last have heard of. */
	link_flush(&monitor->link);
	store_commit_rotation(&monitor->store, next.owner);
	monitor->keys = vault_public_keys();
	monitor->link.age++;
	end_old_acts(monitor);
	audit_note_rotation(&monitor->audit, monitor->store.journal.head.lineage.last_block);
	audit_set_owner(&monitor->audit, next.owner);
	audit_announce(&monitor->audit, LOG_KIND(OWNER), exchange->now,
		       "the monitor is now %s, and was %s; the owner is %s",
		       hex_of(exchange, next.link), hex_of(exchange, monitor->keys.former[0]),
		       hex_of(exchange, next.owner));
	monitor_send_checkpoint(monitor);
	/* This ends the links that peers agreed to for the former key. */
	monitor_send_epoch(monitor, exchange->now);
	return true;
}

bool rotate_keys(struct monitor *monitor, struct exchange *exchange, const Citadel__Order *order)
{
	bool done;

	if (!order->rotation->succession.len)
		return replace_owner(monitor, exchange, order) && handle_status(monitor, exchange);
	if (!paths_try_lock())
		return FAIL(
			&exchange->problem, FAILED,
			"no key can be written while a quote is being fetched; load the order again");
	done = replace_data_key(monitor, exchange, order);
	paths_unlock();
	return done && handle_status(monitor, exchange);
}
