// SPDX-License-Identifier: Apache-2.0
/* What the module says of itself, its slots and their tokens, and the table of its functions. */
#include <string.h>

#include "client-lib/pkcs11/module.h"

#define MAKER "Citadel"
#define STANDARD      \
	{             \
		2, 40 \
	}
#define MAX_PIN 255
#define KEY_BITS 256

static const char *const labels[SLOT_COUNT] = { "citadel", "citadel-ed25519" };

/* The standard's texts are padded with spaces, and have no NUL. */
#define PAD(field, text) memcpy(memset(field, ' ', sizeof(field)), text, strlen(text))

static CK_RV check(CK_SLOT_ID slot, const void *result)
{
	LOCKED;

	return result ? check_slot(slot) : CKR_ARGUMENTS_BAD;
}

CK_RV C_GetInfo(CK_INFO *info)
{
	CK_RV outcome = check(SLOT_P256, info);

	if (outcome)
		return outcome;
	*info = (CK_INFO){ .cryptokiVersion = STANDARD, .libraryVersion = { 1, 0 } };
	PAD(info->manufacturerID, MAKER);
	PAD(info->libraryDescription, "Citadel " CITADEL_VERSION);
	return CKR_OK;
}

static CK_RV give_list(const CK_ULONG *items, size_t count, CK_ULONG *list, CK_ULONG *room)
{
	bool fits = list && *room >= count;

	if (fits)
		memcpy(list, items, count * sizeof(*items));
	*room = count;
	return fits || !list ? CKR_OK : CKR_BUFFER_TOO_SMALL;
}

/* On a kernel without Citadel the slots are empty. */
CK_RV C_GetSlotList(CK_BBOOL with_token, CK_SLOT_ID *slots, CK_ULONG *room)
{
	static const CK_SLOT_ID all[] = { SLOT_P256, SLOT_ED25519 };

	return check(SLOT_P256, room)
		       ?: give_list(all, !with_token || monitor_is_reachable() ? SLOT_COUNT : 0,
				    slots, room);
}

CK_RV C_GetSlotInfo(CK_SLOT_ID slot, CK_SLOT_INFO *info)
{
	CK_RV outcome = check(slot, info);

	if (outcome)
		return outcome;
	*info = (CK_SLOT_INFO){ .flags = monitor_is_reachable() ? CKF_TOKEN_PRESENT
								: CKF_REMOVABLE_DEVICE };
	PAD(info->slotDescription, slot == SLOT_P256 ? "P-256 keys" : "Ed25519 keys");
	PAD(info->manufacturerID, MAKER);
	return CKR_OK;
}

CK_RV C_GetTokenInfo(CK_SLOT_ID slot, CK_TOKEN_INFO *info)
{
	CK_RV outcome = check(slot, info);

	if (outcome || !monitor_is_reachable())
		return outcome ?: CKR_TOKEN_NOT_PRESENT;
	*info = (CK_TOKEN_INFO){
		.flags = CKF_TOKEN_INITIALIZED | CKF_USER_PIN_INITIALIZED | CKF_WRITE_PROTECTED,
		.ulMaxSessionCount = MAX_SESSIONS,
		.ulSessionCount = CK_UNAVAILABLE_INFORMATION,
		.ulMaxRwSessionCount = MAX_SESSIONS,
		.ulRwSessionCount = CK_UNAVAILABLE_INFORMATION,
		.ulMaxPinLen = MAX_PIN,
		.ulTotalPublicMemory = CK_UNAVAILABLE_INFORMATION,
		.ulFreePublicMemory = CK_UNAVAILABLE_INFORMATION,
		.ulTotalPrivateMemory = CK_UNAVAILABLE_INFORMATION,
		.ulFreePrivateMemory = CK_UNAVAILABLE_INFORMATION,
	};
	PAD(info->label, labels[slot]);
	PAD(info->manufacturerID, MAKER);
	PAD(info->model, "monitor");
	PAD(info->serialNumber, slot == SLOT_P256 ? "1" : "2");
	PAD(info->utcTime, "");
	return CKR_OK;
}

CK_RV C_GetMechanismList(CK_SLOT_ID slot, CK_MECHANISM_TYPE *list, CK_ULONG *room)
{
	return check(slot, room)
		       ?: give_list(&(CK_MECHANISM_TYPE){ mechanism_of(slot) }, 1, list, room);
}

CK_RV C_GetMechanismInfo(CK_SLOT_ID slot, CK_MECHANISM_TYPE type, CK_MECHANISM_INFO *info)
{
	CK_RV outcome = check(slot, info);

	if (outcome || type != mechanism_of(slot))
		return outcome ?: CKR_MECHANISM_INVALID;
	*info = (CK_MECHANISM_INFO){ KEY_BITS, KEY_BITS, CKF_SIGN };
	if (type == CKM_ECDSA)
		info->flags |= CKF_EC_F_P | CKF_EC_NAMEDCURVE | CKF_EC_UNCOMPRESS;
	return CKR_OK;
}

static CK_RV unsupported(void)
{
	return CKR_FUNCTION_NOT_SUPPORTED;
}

static CK_RV read_only(void)
{
	return CKR_TOKEN_WRITE_PROTECTED;
}

#define HAS(name) .C_##name = C_##name
/* The caller takes the arguments away again, so one function stands in for any. */
#define STAND_IN(name, function) .C_##name = (CK_C_##name)(void (*)(void))(function)
#define LACKS(name) STAND_IN(name, unsupported)
#define REFUSES(name) STAND_IN(name, read_only)

/* clang-format off */
static const CK_FUNCTION_LIST functions = {
	.version = STANDARD,
	HAS(Initialize), HAS(Finalize), HAS(GetInfo), HAS(GetFunctionList),
	HAS(GetSlotList), HAS(GetSlotInfo), HAS(GetTokenInfo),
	HAS(GetMechanismList), HAS(GetMechanismInfo),
	HAS(OpenSession), HAS(CloseSession), HAS(CloseAllSessions), HAS(GetSessionInfo),
	HAS(Login), HAS(Logout),
	HAS(GetAttributeValue), HAS(FindObjectsInit), HAS(FindObjects), HAS(FindObjectsFinal),
	HAS(SignInit), HAS(Sign), HAS(SignUpdate), HAS(SignFinal),

	REFUSES(InitToken), REFUSES(InitPIN), REFUSES(SetPIN),
	REFUSES(CreateObject), REFUSES(CopyObject), REFUSES(DestroyObject),
	REFUSES(SetAttributeValue), REFUSES(GenerateKey), REFUSES(GenerateKeyPair),

	LACKS(GetOperationState), LACKS(SetOperationState), LACKS(GetObjectSize),
	LACKS(EncryptInit), LACKS(Encrypt), LACKS(EncryptUpdate), LACKS(EncryptFinal),
	LACKS(DecryptInit), LACKS(Decrypt), LACKS(DecryptUpdate), LACKS(DecryptFinal),
	LACKS(DigestInit), LACKS(Digest), LACKS(DigestUpdate), LACKS(DigestKey), LACKS(DigestFinal),
	LACKS(SignRecoverInit), LACKS(SignRecover), LACKS(VerifyRecoverInit), LACKS(VerifyRecover),
	LACKS(VerifyInit), LACKS(Verify), LACKS(VerifyUpdate), LACKS(VerifyFinal),
	LACKS(DigestEncryptUpdate), LACKS(DecryptDigestUpdate),
	LACKS(SignEncryptUpdate), LACKS(DecryptVerifyUpdate),
	LACKS(WrapKey), LACKS(UnwrapKey), LACKS(DeriveKey), LACKS(SeedRandom), LACKS(GenerateRandom),
	LACKS(GetFunctionStatus), LACKS(CancelFunction), LACKS(WaitForSlotEvent),
};
/* clang-format on */

CK_RV C_GetFunctionList(CK_FUNCTION_LIST **list)
{
	if (!list)
		return CKR_ARGUMENTS_BAD;
	*list = (CK_FUNCTION_LIST *)&functions;
	return CKR_OK;
}
