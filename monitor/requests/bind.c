// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/bind.h"

#include <inttypes.h>
#include <string.h>

#include "monitor/core/commit.h"
#include "monitor/requests/status.h"

static bool equals(ProtobufCBinaryData given, const uint8_t *own, size_t size)
{
	return given.len == size && (!size || memcmp(given.data, own, size) == 0);
}

/* An older store has an older serial too, so only the challenge stops a replay. */
static bool check_store(const struct monitor *monitor, const Citadel__BindingOrder *order,
			const struct state *state, struct problem *problem)
{
	if (!equals(order->challenge, monitor->binding.challenge, KEY_SIZE))
		return FAIL(
			problem, REFUSED,
			"the order has been used, or the monitor has restarted since it was attested; attest it again");
	if (!equals(order->policy_hash, state->hash, state->size ? sizeof(state->hash) : 0) ||
	    order->store_version > store_version(&monitor->store))
		return FAIL(problem, REFUSED,
			    "the order is for a store with another policy, or for a later one");
	if (order->confirmed && (!monitor->binding.bound || monitor->binding.unconfirmed))
		return FAIL(
			problem, REFUSED,
			"the order is for a store that the TPM has confirmed, and this is not one");
	return true;
}

bool bind_store(struct monitor *monitor, struct exchange *exchange, const Citadel__Order *order,
		const struct state *state)
{
	const Citadel__BindingOrder *wanted = order->binding;
	struct problem *problem = &exchange->problem;
	bool binds = wanted->tpm.len || wanted->session_key.len;
	struct binding_target target;

	if (!check_store(monitor, wanted, state, problem))
		return false;
	if (binds && (wanted->tpm.len != sizeof(target.tpm) ||
		      wanted->session_key.len != sizeof(target.session_key)))
		return FAIL(problem, INVALID, "the order does not name a TPM properly");
	if (binds) {
		memcpy(target.tpm, wanted->tpm.data, sizeof(target.tpm));
		memcpy(target.session_key, wanted->session_key.data, sizeof(target.session_key));
	} else {
		binding_note_release(&monitor->binding);
	}
	state_set_owner(&monitor->sql, state->owner_key, order->serial);
	if (!monitor_commit_act(monitor, LOG_KIND(OWNER), problem,
				"the owner ordered the store, at version %" PRIu64
				", bound to %s%s, serial %" PRIu64,
				store_version(&monitor->store), binds ? "the TPM " : "no TPM",
				binds ? arena_hex(&exchange->arena, wanted->tpm) : "",
				order->serial))
		return false;
	monitor->order.active = false;
	binding_obey(&monitor->binding, binds ? &target : NULL);
	/* Making a key can take a TPM longer than the kernel waits, so the client asks `status`. */
	exchange->prompt = true;
	return handle_status(monitor, exchange);
}
