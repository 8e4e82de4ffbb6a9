// SPDX-License-Identifier: Apache-2.0
#include "monitor/tpm/index.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "common/tpm/keys.h"

/* The 22 bits of handles that are set aside for the TPM's owner. */
#define FIRST_HANDLE 0x01800000U

/* With NO_DA, neither wrong guesses nor power cuts can make the TPM shut the monitor out. */
#define ATTRIBUTES                                              \
	(TPMA_NV_AUTHREAD | TPMA_NV_AUTHWRITE | TPMA_NV_NO_DA | \
	 TPM2_NT_EXTEND << TPMA_NV_TPM2_NT_SHIFT)

_Static_assert(sizeof(struct index_name) == TPM_HASH_SIZE, "it must have the size of a policy");

/* What is said to be at the monitor's handle. It is not authenticated. */
struct sighting {
	bool ours;
	bool written;
	ESYS_TR object;
	struct index_name name;
};

static TPM2_HANDLE handle_of(const struct index_name *name)
{
	return FIRST_HANDLE | (name->monitor[0] & 0x3fU) << 16 | name->monitor[1] << 8 |
	       name->monitor[2];
}

void index_choose(struct index *index)
{
	randombytes_buf(index->name.id, sizeof(index->name.id));
	randombytes_buf(index->secret, sizeof(index->secret));
	/* A TPM drops zeros from the end of a password. */
	index->secret[sizeof(index->secret) - 1] |= 1;
}

void step_result(const struct step *step, uint8_t after[TPM_HASH_SIZE])
{
	crypto_hash_sha256(after, (const uint8_t *)step, sizeof(*step));
}

static bool look(struct tpm *tpm, const struct index_name *name, struct sighting *seen,
		 struct problem *problem)
{
	TSS2_RC code = tss.Esys_TR_FromTPMPublic(tpm->esys, handle_of(name), TPM_NO_SESSIONS,
						 &seen->object);
	TPM2B_NV_PUBLIC *found = NULL;

	seen->ours = false;
	if (tpm_bare_code(code) == TPM2_RC_HANDLE)
		return true;
	if (code == TSS2_RC_SUCCESS)
		code = tss.Esys_NV_ReadPublic(tpm->esys, seen->object, TPM_NO_SESSIONS, &found,
					      NULL);
	if (code != TSS2_RC_SUCCESS)
		return tpm_check(tpm, code, "look for the monitor's index in the TPM", problem);
	memcpy(&seen->name, found->nvPublic.authPolicy.buffer, sizeof(seen->name));
	seen->ours = found->nvPublic.authPolicy.size == sizeof(seen->name) &&
		     memcmp(seen->name.monitor, name->monitor, sizeof(name->monitor)) == 0;
	seen->written = found->nvPublic.attributes & TPMA_NV_WRITTEN;
	free(found);
	return true;
}

bool index_find_newer(struct tpm *tpm, struct index_name *name, bool *found,
		      struct problem *problem)
{
	struct sighting seen;

	if (!look(tpm, name, &seen, problem))
		return false;
	*found = seen.ours && seen.written && memcmp(&seen.name, name, sizeof(*name)) != 0;
	if (*found)
		*name = seen.name;
	return true;
}

static TPM2B_AUTH password_of(const struct index *index)
{
	TPM2B_AUTH password = { .size = sizeof(index->secret) };

	memcpy(password.buffer, index->secret, password.size);
	return password;
}

/* tpm2-tss checks the answer's HMAC, which covers the secret and a nonce that is new each time. */
static bool read_value(struct tpm *tpm, ESYS_TR object, ESYS_TR session,
		       uint8_t value[TPM_HASH_SIZE], struct problem *problem)
{
	TPM2B_MAX_NV_BUFFER *data = NULL;
	TSS2_RC code = tss.Esys_NV_Read(tpm->esys, object, object, TPM_SESSION(session),
					TPM_HASH_SIZE, 0, &data);

	if (code == TSS2_RC_SUCCESS) {
		code = data->size == TPM_HASH_SIZE ? code : TSS2_ESYS_RC_MALFORMED_RESPONSE;
		memcpy(value, data->buffer, TPM_HASH_SIZE);
		free(data);
	}
	return tpm_check(tpm, code, "read the monitor's index in the TPM", problem);
}

static bool extend(struct tpm *tpm, ESYS_TR object, ESYS_TR session, const struct step *step,
		   struct problem *problem)
{
	TPM2B_MAX_NV_BUFFER data = { .size = sizeof(step->data) };

	memcpy(data.buffer, step->data, data.size);
	return tpm_check(tpm,
			 tss.Esys_NV_Extend(tpm->esys, object, object, TPM_SESSION(session), &data),
			 "write the monitor's index in the TPM", problem);
}

bool index_advance(struct tpm *tpm, const struct index *index, const struct step *step,
		   unsigned int *writes, struct problem *problem)
{
	uint8_t value[TPM_HASH_SIZE] = { 0 }, after[TPM_HASH_SIZE];
	const TPM2B_AUTH password = password_of(index);
	struct sighting seen;
	ESYS_TR session;

	if (!look(tpm, &index->name, &seen, problem))
		return false;
	if (!seen.ours)
		return FAIL(
			problem, REFUSED,
			"the TPM does not know this store: it has been cleared, or is another TPM");
	if (memcmp(&seen.name, &index->name, sizeof(seen.name)) != 0)
		return FAIL(problem, REFUSED,
			    "another copy of the store has been bound to the TPM");
	if (!tpm_start_session(tpm, TPM2_SE_HMAC, ESYS_TR_NONE, &session, problem) ||
	    !tpm_check(tpm, tss.Esys_TR_SetAuth(tpm->esys, seen.object, &password),
		       "use the index's secret", problem) ||
	    (seen.written && !read_value(tpm, seen.object, session, value, problem)))
		return false;
	if (memcmp(value, step->before, sizeof(value)) == 0) {
		if (!extend(tpm, seen.object, session, step, problem))
			return false;
		++*writes;
		/* Another monitor may have written in between. */
		if (!read_value(tpm, seen.object, session, value, problem))
			return false;
	}
	step_result(step, after);
	return memcmp(value, after, sizeof(value)) == 0 ||
	       FAIL(problem, REFUSED,
		    "the store is older than the one that the TPM knows, or has another history");
}

bool index_remove(struct tpm *tpm, const struct index_name *name, struct problem *problem)
{
	struct sighting seen;

	return look(tpm, name, &seen, problem) &&
	       (!seen.ours ||
		tpm_check(tpm,
			  tss.Esys_NV_UndefineSpace(tpm->esys, ESYS_TR_RH_OWNER, seen.object,
						    TPM_SESSION(ESYS_TR_PASSWORD)),
			  "remove an index from the TPM's owner hierarchy", problem));
}

bool index_make(struct tpm *tpm, const struct index *index,
		const uint8_t session_key[TPM_HASH_SIZE], struct problem *problem)
{
	const TPMA_SESSION encrypted = TPMA_SESSION_DECRYPT;
	const TPM2B_AUTH password = password_of(index);
	TPM2B_NV_PUBLIC wanted = { .nvPublic = {
					   .nvIndex = handle_of(&index->name),
					   .nameAlg = TPM2_ALG_SHA256,
					   .attributes = ATTRIBUTES,
					   .authPolicy.size = sizeof(index->name),
					   .dataSize = TPM_HASH_SIZE,
				   } };
	ESYS_TR session, object;
	struct tpm_key key;

	memcpy(wanted.nvPublic.authPolicy.buffer, &index->name, sizeof(index->name));
	if (!tpm_load_key(tpm, &tpm_session_key, &key, problem))
		return false;
	if (memcmp(key.hash, session_key, sizeof(key.hash)) != 0)
		return FAIL(problem, REFUSED, "this is not the TPM that the order names");
	return tpm_start_session(tpm, TPM2_SE_HMAC, key.handle, &session, problem) &&
	       tpm_check(tpm,
			 tss.Esys_TRSess_SetAttributes(tpm->esys, session, encrypted, encrypted),
			 "encrypt the session", problem) &&
	       index_remove(tpm, &index->name, problem) &&
	       tpm_check(tpm,
			 tss.Esys_NV_DefineSpace(tpm->esys, ESYS_TR_RH_OWNER, TPM_SESSION(session),
						 &password, &wanted, &object),
			 "make an index in the TPM's owner hierarchy", problem);
}
