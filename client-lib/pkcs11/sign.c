// SPDX-License-Identifier: Apache-2.0
/* Signing. CKM_ECDSA takes a digest, and CKM_EDDSA the message, whole or in parts. */
#include <stdlib.h>
#include <string.h>

#include "client-lib/pkcs11/module.h"

CK_RV C_SignInit(CK_SESSION_HANDLE handle, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE object)
{
	LOCKED;
	struct session *session;
	CK_RV outcome = mechanism ? session_find(handle, &session) : CKR_ARGUMENTS_BAD;
	const struct key *key = outcome ? NULL : key_of_object(session, object);

	if (outcome || session->signing.key.handle)
		return outcome ?: CKR_OPERATION_ACTIVE;
	if (mechanism->mechanism != mechanism_of(session->slot))
		return CKR_MECHANISM_INVALID;
	/* With any, CKM_EDDSA is another scheme: one with a context, or with a hash first. */
	if (mechanism->ulParameterLen)
		return CKR_MECHANISM_PARAM_INVALID;
	if (!key)
		return CKR_KEY_HANDLE_INVALID;
	if (key->handle != object)
		return CKR_KEY_TYPE_INCONSISTENT;
	session->signing.key = *key;
	return CKR_OK;
}

static CK_RV find_signing(CK_SESSION_HANDLE handle, struct signing **signing)
{
	struct session *session;
	CK_RV outcome = session_find(handle, &session);

	if (outcome || !session->signing.key.handle)
		return outcome ?: CKR_OPERATION_NOT_INITIALIZED;
	*signing = &session->signing;
	return CKR_OK;
}

static CK_RV append(struct signing *signing, const CK_BYTE *part, CK_ULONG size)
{
	size_t most = signing->key.slot == SLOT_P256 ? MAX_DIGEST : MAX_MESSAGE;
	uint8_t *longer;

	if (!size)
		return CKR_OK;
	if (!part)
		return CKR_ARGUMENTS_BAD;
	if (size > most - signing->size)
		return CKR_DATA_LEN_RANGE;
	longer = realloc(signing->message, signing->size + size);
	if (!longer)
		return CKR_HOST_MEMORY;
	memcpy(longer + signing->size, part, size);
	signing->message = longer;
	signing->size += size;
	return CKR_OK;
}

CK_RV C_SignUpdate(CK_SESSION_HANDLE handle, CK_BYTE *part, CK_ULONG size)
{
	LOCKED;
	struct signing *signing;
	CK_RV outcome = find_signing(handle, &signing);

	if (outcome)
		return outcome;
	outcome = append(signing, part, size);
	if (outcome) {
		free(signing->message);
		*signing = (struct signing){ 0 };
	}
	return outcome;
}

/* Ends the session's operation, and gives it to the caller, unless that only learns the size. */
static CK_RV take_signing(CK_SESSION_HANDLE handle, const CK_BYTE *signature, CK_ULONG *room,
			  struct signing *taken)
{
	LOCKED;
	struct signing *signing;
	CK_RV outcome = find_signing(handle, &signing);

	if (outcome)
		return outcome;
	if (room && (!signature || *room < SIGNATURE_SIZE)) {
		*room = SIGNATURE_SIZE;
		return signature ? CKR_BUFFER_TOO_SMALL : CKR_OK;
	}
	*taken = *signing;
	*signing = (struct signing){ 0 };
	return room ? CKR_OK : CKR_ARGUMENTS_BAD;
}

CK_RV C_Sign(CK_SESSION_HANDLE handle, CK_BYTE *data, CK_ULONG size, CK_BYTE *signature,
	     CK_ULONG *room)
{
	struct signing signing = { 0 };
	CK_RV outcome = take_signing(handle, signature, room, &signing);

	if (!outcome && signing.key.handle) {
		outcome = append(&signing, data, size);
		if (!outcome && !signing.size && signing.key.slot == SLOT_P256)
			outcome = CKR_DATA_LEN_RANGE;
		if (!outcome)
			outcome = monitor_sign(&signing.key, signing.message, signing.size,
					       signature);
		if (!outcome)
			*room = SIGNATURE_SIZE;
	}
	free(signing.message);
	return outcome;
}

CK_RV C_SignFinal(CK_SESSION_HANDLE handle, CK_BYTE *signature, CK_ULONG *room)
{
	return C_Sign(handle, NULL, 0, signature, room);
}
