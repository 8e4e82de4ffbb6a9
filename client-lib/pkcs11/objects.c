// SPDX-License-Identifier: Apache-2.0
/* Each key as a private and a public object: their attributes, and searching for them. */
#include <stdlib.h>
#include <string.h>

#include "client-lib/pkcs11/module.h"

#define DER_OCTET_STRING 4
#define MAX_VALUE (2 + MAX_PUBLIC_KEY)

_Static_assert(MAX_KEY_NAME <= MAX_VALUE, "a name must fit in a value");

/* In DER, the identifiers 1.2.840.10045.3.1.7 and 1.3.101.112. */
static const uint8_t p256_curve[] = { 6, 8, 0x2a, 0x86, 0x48, 0xce, 0x3d, 3, 1, 7 };
static const uint8_t ed25519_curve[] = { 6, 3, 0x2b, 0x65, 0x70 };

/* As the latest search found them. */
static struct keys known;
static CK_OBJECT_HANDLE last_handle;

struct value {
	size_t size;
	uint8_t bytes[MAX_VALUE];
};

static bool is_private(CK_OBJECT_HANDLE object)
{
	return object % 2 == 0;
}

const struct key *key_of_object(const struct session *session, CK_OBJECT_HANDLE object)
{
	for (size_t i = 0; i < known.count; i++)
		if (known.items[i].handle == object - object % 2)
			return known.items[i].slot == session->slot ? &known.items[i] : NULL;
	return NULL;
}

static CK_OBJECT_HANDLE handle_for(const struct key *key)
{
	for (const struct key *old = known.items; old < known.items + known.count; old++)
		if (strcmp(old->name, key->name) == 0 &&
		    memcmp(old->public_key, key->public_key, sizeof(key->public_key)) == 0)
			return old->handle;
	return last_handle += 2;
}

static CK_RV put(struct value *value, const void *data, size_t size)
{
	memcpy(value->bytes + value->size, data, size);
	value->size += size;
	return CKR_OK;
}

static CK_RV put_number(struct value *value, CK_ULONG number)
{
	return put(value, &number, sizeof(number));
}

static CK_RV put_truth(struct value *value, bool truth)
{
	return put(value, &(CK_BBOOL){ truth }, sizeof(CK_BBOOL));
}

static CK_RV private_attribute(const struct key *key, CK_ATTRIBUTE_TYPE type, struct value *value)
{
	switch (type) {
	case CKA_CLASS:
		return put_number(value, CKO_PRIVATE_KEY);
	case CKA_VALUE:
		return CKR_ATTRIBUTE_SENSITIVE;
	case CKA_SIGN:
	case CKA_SENSITIVE:
		return put_truth(value, true);
	case CKA_ALWAYS_SENSITIVE:
	case CKA_NEVER_EXTRACTABLE:
		return put_truth(value, !key->imported);
	case CKA_ALWAYS_AUTHENTICATE:
	case CKA_DECRYPT:
	case CKA_EXTRACTABLE:
	case CKA_SIGN_RECOVER:
	case CKA_UNWRAP:
	case CKA_WRAP_WITH_TRUSTED:
		return put_truth(value, false);
	default:
		return CKR_ATTRIBUTE_TYPE_INVALID;
	}
}

/* The token does not verify: anyone can, with the public half. */
static CK_RV public_attribute(CK_ATTRIBUTE_TYPE type, struct value *value)
{
	switch (type) {
	case CKA_CLASS:
		return put_number(value, CKO_PUBLIC_KEY);
	case CKA_ENCRYPT:
	case CKA_TRUSTED:
	case CKA_VERIFY:
	case CKA_VERIFY_RECOVER:
	case CKA_WRAP:
		return put_truth(value, false);
	default:
		return CKR_ATTRIBUTE_TYPE_INVALID;
	}
}

static CK_RV attribute(const struct key *key, CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type,
		       struct value *value)
{
	bool p256 = key->slot == SLOT_P256;

	value->size = 0;
	switch (type) {
	case CKA_ID:
	case CKA_LABEL:
		return put(value, key->name, strlen(key->name));
	case CKA_KEY_TYPE:
		return put_number(value, p256 ? CKK_EC : CKK_EC_EDWARDS);
	case CKA_ALLOWED_MECHANISMS:
		return put_number(value, mechanism_of(key->slot));
	case CKA_KEY_GEN_MECHANISM:
		return put_number(value, CK_UNAVAILABLE_INFORMATION);
	case CKA_EC_PARAMS:
		return p256 ? put(value, p256_curve, sizeof(p256_curve))
			    : put(value, ed25519_curve, sizeof(ed25519_curve));
	case CKA_EC_POINT:
		put(value, (uint8_t[]){ DER_OCTET_STRING, (uint8_t)key->public_size }, 2);
		return put(value, key->public_key, key->public_size);
	case CKA_TOKEN:
		return put_truth(value, true);
	case CKA_LOCAL:
		return put_truth(value, !key->imported);
	case CKA_COPYABLE:
	case CKA_DERIVE:
	case CKA_DESTROYABLE:
	case CKA_MODIFIABLE:
	/* This means only that the object is hidden until a login. */
	case CKA_PRIVATE:
		return put_truth(value, false);
	case CKA_END_DATE:
	case CKA_START_DATE:
	case CKA_SUBJECT:
		return CKR_OK;
	default:
		return is_private(object) ? private_attribute(key, type, value)
					  : public_attribute(type, value);
	}
}

/* Each attribute is dealt with, whatever becomes of the others. */
CK_RV C_GetAttributeValue(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE object, CK_ATTRIBUTE *wanted,
			  CK_ULONG count)
{
	LOCKED;
	struct session *session;
	CK_RV outcome = wanted || !count ? session_find(handle, &session) : CKR_ARGUMENTS_BAD;
	const struct key *key = outcome ? NULL : key_of_object(session, object);

	if (!key)
		return outcome ?: CKR_OBJECT_HANDLE_INVALID;
	for (CK_ULONG i = 0; i < count; i++) {
		struct value value;
		CK_RV fault = attribute(key, object, wanted[i].type, &value);

		if (!fault && wanted[i].pValue && wanted[i].ulValueLen < value.size)
			fault = CKR_BUFFER_TOO_SMALL;
		if (!fault && wanted[i].pValue)
			memcpy(wanted[i].pValue, value.bytes, value.size);
		wanted[i].ulValueLen = fault ? CK_UNAVAILABLE_INFORMATION : value.size;
		outcome = outcome ?: fault;
	}
	return outcome;
}

static bool matches(const struct key *key, CK_OBJECT_HANDLE object, const CK_ATTRIBUTE *wanted,
		    CK_ULONG count)
{
	for (CK_ULONG i = 0; i < count; i++) {
		struct value value;

		if (attribute(key, object, wanted[i].type, &value) ||
		    value.size != wanted[i].ulValueLen ||
		    (value.size &&
		     (!wanted[i].pValue || memcmp(value.bytes, wanted[i].pValue, value.size) != 0)))
			return false;
	}
	return true;
}

static CK_RV begin_search(CK_SESSION_HANDLE handle, struct keys *keys, const CK_ATTRIBUTE *wanted,
			  CK_ULONG count)
{
	LOCKED;
	struct session *session;
	CK_RV outcome = session_find(handle, &session);

	if (outcome || session->found)
		return outcome ?: CKR_OPERATION_ACTIVE;
	session->found = calloc((size_t)MAX_OBJECTS, sizeof(*session->found));
	if (!session->found)
		return CKR_HOST_MEMORY;
	for (size_t i = 0; i < keys->count; i++)
		keys->items[i].handle = handle_for(&keys->items[i]);
	known = *keys;
	session->found_count = 0;
	for (size_t i = 2 * known.count; i-- > 0;) {
		const struct key *key = &known.items[i / 2];

		if (key->slot == session->slot && matches(key, key->handle + i % 2, wanted, count))
			session->found[session->found_count++] = key->handle + i % 2;
	}
	return CKR_OK;
}

CK_RV C_FindObjectsInit(CK_SESSION_HANDLE handle, CK_ATTRIBUTE *wanted, CK_ULONG count)
{
	CK_SESSION_INFO unused;
	CK_RV outcome = wanted || !count ? C_GetSessionInfo(handle, &unused) : CKR_ARGUMENTS_BAD;
	struct keys *keys;

	if (outcome)
		return outcome;
	keys = calloc(1, sizeof(*keys));
	if (!keys)
		return CKR_HOST_MEMORY;
	outcome = monitor_list(keys) ?: begin_search(handle, keys, wanted, count);
	free(keys);
	return outcome;
}

CK_RV C_FindObjects(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE *objects, CK_ULONG room,
		    CK_ULONG *count)
{
	LOCKED;
	struct session *session;
	CK_RV outcome = objects && count ? session_find(handle, &session) : CKR_ARGUMENTS_BAD;

	if (outcome || !session->found)
		return outcome ?: CKR_OPERATION_NOT_INITIALIZED;
	for (*count = 0; *count < room && session->found_count; ++*count)
		objects[*count] = session->found[--session->found_count];
	return CKR_OK;
}

CK_RV C_FindObjectsFinal(CK_SESSION_HANDLE handle)
{
	LOCKED;
	struct session *session;
	CK_RV outcome = session_find(handle, &session);

	if (outcome || !session->found)
		return outcome ?: CKR_OPERATION_NOT_INITIALIZED;
	free(session->found);
	session->found = NULL;
	return CKR_OK;
}
