// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/epoch.h"

#include <sodium.h>
#include <string.h>

#include "monitor/host/diagnostics.h"

/* All that reservations depend on, other than their questions. */
struct epoch {
	uint8_t policy_hash[BUNDLE_HASH_SIZE];
	uint64_t refreshes;
	/* An order may have changed a secret that the gateway holds. */
	uint64_t order_serial;
	uint64_t next_until;
	uint64_t unconfirmed;
};

static struct epoch current_epoch(struct monitor *monitor, uint64_t now)
{
	struct state state = state_read(&monitor->sql);
	struct problem problem;
	struct epoch epoch;

	if (!sql_succeeded(&monitor->sql, &problem) ||
	    !policy_next_until(monitor->policy, now, &epoch.next_until, &problem))
		DIE("%s", problem.cause);
	memcpy(epoch.policy_hash, state.hash, sizeof(epoch.policy_hash));
	epoch.refreshes = state.refreshes;
	epoch.order_serial = state.order_serial;
	epoch.unconfirmed = monitor->binding.unconfirmed;
	return epoch;
}

/* Derived, not counted, so that a restart ends no reservation unless an `until` has passed. */
static uint64_t epoch_id(const struct epoch *epoch)
{
	uint8_t hash[crypto_hash_sha256_BYTES];
	uint64_t id;

	crypto_hash_sha256(hash, (const uint8_t *)epoch, offsetof(struct epoch, unconfirmed));
	memcpy(&id, hash, sizeof(id));
	return id ^ epoch->unconfirmed;
}

void monitor_send_epoch(struct monitor *monitor, uint64_t now)
{
	struct epoch epoch = current_epoch(monitor, now);
	Citadel__Epoch record = CITADEL__EPOCH__INIT;
	struct problem problem;

	state_send_named_files(&monitor->sql, &monitor->link);
	if (!sql_succeeded(&monitor->sql, &problem))
		DIE("%s", problem.cause);
	record.id = monitor->epoch = epoch_id(&epoch);
	LINK_SEND(&monitor->link, EPOCH, .epoch = &record);
}

void monitor_renew_lease(struct monitor *monitor, const Citadel__Renew *request, uint64_t now_ms)
{
	const struct policy_settings *settings = policy_settings(monitor->policy);
	struct epoch epoch = current_epoch(monitor, now_ms / 1000);
	Citadel__Lease lease = CITADEL__LEASE__INIT;

	/* The kernel's own timer knows nothing of a clock that was set past an `until`. */
	if (epoch_id(&epoch) != monitor->epoch)
		monitor_send_epoch(monitor, now_ms / 1000);
	lease.id = request->id;
	lease.lease_ms = settings->lease_seconds * 1000;
	lease.wait_ms = settings->wait_seconds * 1000;
	if (epoch.next_until) {
		uint64_t left = epoch.next_until * 1000 - now_ms;

		lease.epoch_ends_ms = left < UINT32_MAX ? (uint32_t)left : UINT32_MAX;
	}
	LINK_SEND(&monitor->link, LEASE, .lease = &lease);
}
