/* SPDX-License-Identifier: Apache-2.0 */
/* The keys by which a TPM is known. It derives them from a seed that it has for life. */
#ifndef CITADEL_COMMON_TPM_KEYS_H
#define CITADEL_COMMON_TPM_KEYS_H

#include "common/tpm/device.h"

/* Being restricted, a key signs only what the TPM wrote, or decrypts only for the TPM's own use. */
#define TPM_RESTRICTED_KEY                                                                  \
	(TPMA_OBJECT_FIXEDTPM | TPMA_OBJECT_FIXEDPARENT | TPMA_OBJECT_SENSITIVEDATAORIGIN | \
	 TPMA_OBJECT_RESTRICTED)

/* The first signs quotes. The monitor's secret travels to the TPM under the second. */
extern const TPMT_PUBLIC tpm_quote_key, tpm_session_key;

struct tpm_key {
	ESYS_TR handle;
	/* Its TPMT_PUBLIC, marshalled, and the SHA-256 of that. */
	size_t size;
	uint8_t bytes[sizeof(TPMT_PUBLIC)];
	uint8_t hash[TPM_HASH_SIZE];
};

/* Nothing vouches for the result: compare its hash with one that is known. */
MUST_CHECK bool tpm_load_key(struct tpm *tpm, const TPMT_PUBLIC *kind, struct tpm_key *key,
			     struct problem *problem);

#endif
