// SPDX-License-Identifier: Apache-2.0
#include "common/tpm/keys.h"

#include <sodium.h>
#include <stdlib.h>

#define OPEN_KEY (TPM_RESTRICTED_KEY | TPMA_OBJECT_USERWITHAUTH | TPMA_OBJECT_NODA)

/* To change either would change the fingerprint of every TPM. */
const TPMT_PUBLIC tpm_quote_key = {
	.type = TPM2_ALG_ECC,
	.nameAlg = TPM2_ALG_SHA256,
	.objectAttributes = OPEN_KEY | TPMA_OBJECT_SIGN_ENCRYPT,
	.parameters.eccDetail = {
		.symmetric.algorithm = TPM2_ALG_NULL,
		.scheme = { TPM2_ALG_ECDSA, { .ecdsa = { TPM2_ALG_SHA256 } } },
		.curveID = TPM2_ECC_NIST_P256,
		.kdf.scheme = TPM2_ALG_NULL,
	},
};

const TPMT_PUBLIC tpm_session_key = {
	.type = TPM2_ALG_ECC,
	.nameAlg = TPM2_ALG_SHA256,
	.objectAttributes = OPEN_KEY | TPMA_OBJECT_DECRYPT,
	.parameters.eccDetail = {
		.symmetric = { TPM2_ALG_AES, { .aes = 128 }, { .aes = TPM2_ALG_CFB } },
		.scheme.scheme = TPM2_ALG_NULL,
		.curveID = TPM2_ECC_NIST_P256,
		.kdf.scheme = TPM2_ALG_NULL,
	},
};

bool tpm_load_key(struct tpm *tpm, const TPMT_PUBLIC *kind, struct tpm_key *key,
		  struct problem *problem)
{
	const TPM2B_PUBLIC wanted = { .publicArea = *kind };
	TPM2B_PUBLIC *made = NULL;
	TSS2_RC code = tss.Esys_CreatePrimary(
		tpm->esys, ESYS_TR_RH_ENDORSEMENT, TPM_SESSION(ESYS_TR_PASSWORD),
		&(TPM2B_SENSITIVE_CREATE){ 0 }, &wanted, &(TPM2B_DATA){ 0 },
		&(TPML_PCR_SELECTION){ 0 }, &key->handle, &made, NULL, NULL, NULL);

	key->size = 0;
	if (code == TSS2_RC_SUCCESS) {
		tpm_note_loaded(tpm, key->handle);
		code = tss.Tss2_MU_TPMT_PUBLIC_Marshal(&made->publicArea, key->bytes,
						       sizeof(key->bytes), &key->size);
		free(made);
	}
	crypto_hash_sha256(key->hash, key->bytes, key->size);
	return tpm_check(tpm, code, "make a key in the TPM's endorsement hierarchy", problem);
}
