// SPDX-License-Identifier: Apache-2.0
/* Signing changes nothing that any other process can read, but for the owner's log. */
#include "monitor/requests/keys.h"

#include <string.h>

#include "common/policy/key_users.h"
#include "monitor/core/events.h"
#include "monitor/core/signing_keys.h"

bool handle_keys(struct monitor *monitor, struct exchange *exchange)
{
	Citadel__Keys *keys = signing_keys_list(&monitor->sql, &exchange->arena);
	struct problem refusal;

	if (!arena_succeeded(&exchange->arena, &exchange->problem))
		return false;
	for (size_t i = 0; i < keys->n_keys; i++)
		keys->keys[i]->usable =
			policy_may_sign(monitor->policy, exchange->relay->caller,
					keys->keys[i]->name, exchange->now, &refusal);
	exchange->result.result_case = CITADEL__RESULT__RESULT_KEYS;
	exchange->result.keys = keys;
	return true;
}

static bool is_meant(const Citadel__SignCall *call, const struct signing_key *key)
{
	return !call->public_key.len ||
	       (call->public_key.len == public_key_size(key->type) &&
		memcmp(call->public_key.data, key->public_key, call->public_key.len) == 0);
}

bool handle_sign(struct monitor *monitor, struct exchange *exchange)
{
	uint8_t *signature = arena_alloc(&exchange->arena, SIGNATURE_SIZE);
	const Citadel__SignCall *call = exchange->call->sign;
	Citadel__Subject *caller = exchange->relay->caller;
	struct problem *problem = &exchange->problem;
	struct signing_key key;

	if (!arena_succeeded(&exchange->arena, problem) ||
	    !policy_may_sign(monitor->policy, caller, call->key, exchange->now, problem) ||
	    !signing_keys_read(&monitor->sql, call->key, &key, problem))
		return false;
	if (!is_meant(call, &key))
		return FAIL(problem, NOT_FOUND, "the key '%s' has been replaced by another",
			    call->key);
	if (!wrapped_use_key(call->key, &key, call->data, signature))
		return FAIL(problem, INVALID, "the key '%s' cannot sign %zu bytes", call->key,
			    call->data.len);
	exchange->result.result_case = CITADEL__RESULT__RESULT_SIGNATURE;
	exchange->result.signature = (ProtobufCBinaryData){ SIGNATURE_SIZE, signature };
	return monitor_log_signature(monitor, caller, call->key, exchange->now, problem);
}
