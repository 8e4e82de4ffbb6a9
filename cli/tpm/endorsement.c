// SPDX-License-Identifier: Apache-2.0
#include "cli/tpm/endorsement.h"

#include <string.h>

#include "cli/util/text.h"

#define CERTIFICATE_INDEX 0x01c00002
/* Any TPM can read this much at once. */
#define PIECE_SIZE 512
#define HALF (TPM_HASH_SIZE / 2)

/* The TCG's default template. Its policy asks for the password of the endorsement hierarchy. */
static const TPMT_PUBLIC endorsement_key = {
	.type = TPM2_ALG_RSA,
	.nameAlg = TPM2_ALG_SHA256,
	.objectAttributes = TPM_RESTRICTED_KEY | TPMA_OBJECT_ADMINWITHPOLICY | TPMA_OBJECT_DECRYPT,
	.authPolicy = { TPM_HASH_SIZE,
			"\x83\x71\x97\x67\x44\x84\xb3\xf8\x1a\x90\xcc\x8d\x46\xa5\xd7\x24"
			"\xfd\x52\xd7\x6e\x06\x52\x0b\x64\xf2\xa1\xda\x1b\x33\x14\x69\xaa" },
	.parameters.rsaDetail = {
		.symmetric = { TPM2_ALG_AES, { .aes = 128 }, { .aes = TPM2_ALG_CFB } },
		.scheme.scheme = TPM2_ALG_NULL,
		.keyBits = 2048,
	},
	.unique.rsa.size = 256,
};

json_t *json_of_tpm_certificate(struct tpm *tpm)
{
	AUTO_FREE TPM2B_NV_PUBLIC *found = NULL;
	uint8_t bytes[UINT16_MAX];
	ESYS_TR index;
	size_t size;

	if (tss.Esys_TR_FromTPMPublic(tpm->esys, CERTIFICATE_INDEX, TPM_NO_SESSIONS, &index) ||
	    tss.Esys_NV_ReadPublic(tpm->esys, index, TPM_NO_SESSIONS, &found, NULL))
		return json_null();
	size = found->nvPublic.dataSize;
	for (size_t done = 0; done < size; done += PIECE_SIZE) {
		size_t wanted = size - done < PIECE_SIZE ? size - done : PIECE_SIZE;
		AUTO_FREE TPM2B_MAX_NV_BUFFER *piece = NULL;

		if (tss.Esys_NV_Read(tpm->esys, index, index, TPM_SESSION(ESYS_TR_PASSWORD),
				     (uint16_t)wanted, (uint16_t)done, &piece) ||
		    piece->size != wanted)
			return json_null();
		memcpy(bytes + done, piece->buffer, wanted);
	}
	return json_of_hex(bytes, size);
}

static bool open_half(struct tpm *tpm, ESYS_TR endorsement, ESYS_TR key, const json_t *sealed,
		      uint8_t half[HALF], struct problem *problem)
{
	AUTO_FREE TPM2B_DIGEST *opened = NULL;
	TPM2B_ENCRYPTED_SECRET seed;
	TPM2B_ID_OBJECT credential;
	size_t sizes[2];
	ESYS_TR policy;

	if (!bytes_from_json(json_object_get(sealed, "credential"), credential.credential,
			     sizeof(credential.credential), &sizes[0]) ||
	    !bytes_from_json(json_object_get(sealed, "seed"), seed.secret, sizeof(seed.secret),
			     &sizes[1]))
		return FAIL(problem, INVALID, "the challenge is malformed");
	credential.size = (uint16_t)sizes[0];
	seed.size = (uint16_t)sizes[1];
	if (!tpm_start_session(tpm, TPM2_SE_POLICY, ESYS_TR_NONE, &policy, problem) ||
	    !tpm_check(tpm,
		       tss.Esys_PolicySecret(tpm->esys, ESYS_TR_RH_ENDORSEMENT, policy,
					     TPM_SESSION(ESYS_TR_PASSWORD), NULL, NULL, NULL, 0,
					     NULL, NULL),
		       "use the TPM's endorsement key", problem) ||
	    !tpm_check(tpm,
		       tss.Esys_ActivateCredential(tpm->esys, key, endorsement, ESYS_TR_PASSWORD,
						   policy, ESYS_TR_NONE, &credential, &seed,
						   &opened),
		       "open the challenge, which may be for another TPM", problem))
		return false;
	memcpy(half, opened->buffer, HALF);
	return opened->size == HALF || FAIL(problem, INVALID, "the challenge is malformed");
}

bool tpm_answer(struct tpm *tpm, const struct tpm_identity *identity, const json_t *challenge,
		uint8_t answer[TPM_HASH_SIZE], struct problem *problem)
{
	struct tpm_key endorsement;

	if (json_integer_value(json_object_get(challenge, "format")) != TPM_JSON_FORMAT)
		return FAIL(problem, INVALID,
			    "this is not a challenge in a format that this version can read");
	return tpm_load_key(tpm, &endorsement_key, &endorsement, problem) &&
	       open_half(tpm, endorsement.handle, identity->quote_key.handle,
			 json_object_get(challenge, "quote_key"), answer, problem) &&
	       open_half(tpm, endorsement.handle, identity->session_key.handle,
			 json_object_get(challenge, "session_key"), answer + HALF, problem);
}
