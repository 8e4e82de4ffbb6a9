/* SPDX-License-Identifier: Apache-2.0 */
/* The endorsement key, which the TPM's maker has certified, and by which it shows that it is real.
 */
#ifndef CITADEL_CLI_TPM_ENDORSEMENT_H
#define CITADEL_CLI_TPM_ENDORSEMENT_H

#include "cli/tpm/identity.h"

/* The certificate of the RSA key, in hex; or null if the TPM gives none. */
json_t *json_of_tpm_certificate(struct tpm *tpm);

/*
 * Opens a @challenge from citadel-verify, which the TPM does only if it has both the endorsement
 * key and the keys that the challenge names.
 */
MUST_CHECK bool tpm_answer(struct tpm *tpm, const struct tpm_identity *identity,
			   const json_t *challenge, uint8_t answer[TPM_HASH_SIZE],
			   struct problem *problem);

#endif
