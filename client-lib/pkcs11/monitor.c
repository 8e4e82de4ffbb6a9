// SPDX-License-Identifier: Apache-2.0
/* The module's two requests. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client-lib/internal.h"
#include "client-lib/pkcs11/module.h"

/*
 * PKCS#11 has no place for a failure's words. They are printed only on request, since a labelled
 * process may be refused that too, and `citadel why` would then show the wrong refusal.
 */
static void tell_reason(void)
{
	if (secure_getenv("CITADEL_PKCS11_VERBOSE"))
		fprintf(stderr, "citadel-pkcs11: %s\n", citadel_reason());
}

static CK_RV failure(void)
{
	int error = errno;

	tell_reason();
	switch (error) {
	case EACCES:
		return CKR_KEY_FUNCTION_NOT_PERMITTED;
	case ENOENT:
		return CKR_KEY_HANDLE_INVALID;
	case ENOMEM:
		return CKR_HOST_MEMORY;
	case ENOSYS:
		return CKR_DEVICE_REMOVED;
	default:
		return CKR_DEVICE_ERROR;
	}
}

/* NULL if it failed. */
static const Citadel__Result *ask(Citadel__Action action, const Citadel__Call *call,
				  Citadel__Result__ResultCase wanted, void *result)
{
	struct exchange exchange = exchange_of(action, call);

	if (!result || exchange_once(&exchange, result) < 0)
		return NULL;
	if (exchange.answer->result_case == wanted)
		return exchange.answer;
	fail_reply();
	return NULL;
}

bool monitor_is_reachable(void)
{
	AUTO_DEVICE struct device device;

	if (device_open(&device) == 0)
		return true;
	tell_reason();
	return false;
}

/* A later monitor may have keys of other types, which are left out. */
static bool take_key(struct key *key, const Citadel__Key *wire)
{
	bool p256 = wire->type == CITADEL__KEY_TYPE__KEY_TYPE_P256;

	if ((!p256 && wire->type != CITADEL__KEY_TYPE__KEY_TYPE_ED25519) ||
	    strlen(wire->name) >= sizeof(key->name) || !wire->public_key.len ||
	    wire->public_key.len > sizeof(key->public_key))
		return false;
	*key = (struct key){
		.slot = p256 ? SLOT_P256 : SLOT_ED25519,
		.imported = wire->imported,
		.public_size = wire->public_key.len,
	};
	memcpy(key->name, wire->name, strlen(wire->name));
	memcpy(key->public_key, wire->public_key.data, key->public_size);
	return true;
}

/* Also those that the caller may not use: a server finds its key as root, and signs as a worker. */
CK_RV monitor_list(struct keys *keys)
{
	AUTO_RESULT void *result = result_new(0);
	Citadel__KeysCall empty = CITADEL__KEYS_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	const Citadel__Result *answer;

	call.call_case = CITADEL__CALL__CALL_KEYS;
	call.keys = &empty;
	answer = ask(CITADEL__ACTION__ACTION_CALL, &call, CITADEL__RESULT__RESULT_KEYS, result);
	if (!answer)
		return failure() == CKR_HOST_MEMORY ? CKR_HOST_MEMORY : CKR_DEVICE_ERROR;
	keys->count = 0;
	for (size_t i = 0; i < answer->keys->n_keys && keys->count < MAX_KEYS; i++)
		keys->count += take_key(&keys->items[keys->count], answer->keys->keys[i]);
	return CKR_OK;
}

CK_RV monitor_sign(const struct key *key, const uint8_t *data, size_t size,
		   uint8_t signature[SIGNATURE_SIZE])
{
	AUTO_RESULT void *result = result_new(0);
	Citadel__SignCall sign = CITADEL__SIGN_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	const Citadel__Result *answer;

	sign.key = (char *)key->name;
	sign.data = (ProtobufCBinaryData){ size, (uint8_t *)data };
	sign.public_key = (ProtobufCBinaryData){ key->public_size, (uint8_t *)key->public_key };
	call.call_case = CITADEL__CALL__CALL_SIGN;
	call.sign = &sign;
	answer =
		ask(CITADEL__ACTION__ACTION_SIGN, &call, CITADEL__RESULT__RESULT_SIGNATURE, result);
	if (!answer || (answer->signature.len != SIGNATURE_SIZE && fail_reply()))
		return failure();
	memcpy(signature, answer->signature.data, SIGNATURE_SIZE);
	return CKR_OK;
}
