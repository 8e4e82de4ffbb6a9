/* SPDX-License-Identifier: Apache-2.0 */
/* An open TPM. Every call waits for it, however long it takes. */
#ifndef CITADEL_COMMON_TPM_DEVICE_H
#define CITADEL_COMMON_TPM_DEVICE_H

#include "common/tpm/library.h"

#define TPM_DEVICE "/dev/tpmrm0"
#define TPM_HASH_SIZE TPM2_SHA256_DIGEST_SIZE
#define TPM_MAX_LOADED 6

/* For the sessions that a command does not have. */
#define TPM_NO_SESSIONS ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE
#define TPM_SESSION(session) session, ESYS_TR_NONE, ESYS_TR_NONE

/* Start with zeros. It must not move while it is open. */
struct tpm {
	/* First, since tpm2-tss hands its address back. */
	TSS2_TCTI_CONTEXT_COMMON_V1 transport;
	const char *path;
	int fd;
	/* Why the device failed, or 0. */
	int error;
	ESYS_CONTEXT *esys;
	/* Keys and sessions. */
	ESYS_TR loaded[TPM_MAX_LOADED];
	size_t loaded_count;
	size_t response_size;
	uint8_t response[TPM2_MAX_RESPONSE_SIZE];
};

/* Fails with NOT_FOUND if there is no such device. */
MUST_CHECK bool tpm_open(struct tpm *tpm, const char *path, struct problem *problem);
void tpm_close(struct tpm *tpm);

#define SCOPED_TPM __attribute__((cleanup(tpm_close))) struct tpm

/* Turns what tpm2-tss returned into a problem. @doing follows "cannot". */
MUST_CHECK bool tpm_check(const struct tpm *tpm, TSS2_RC code, const char *doing,
			  struct problem *problem);

/* A code of the TPM's, without the number of the handle or the parameter that it is about. */
TSS2_RC tpm_bare_code(TSS2_RC code);

/* Has tpm_close() unload @handle. Returns true. */
bool tpm_note_loaded(struct tpm *tpm, ESYS_TR handle);

/* Its key is known only to the TPM that has the key @salt, unless that is ESYS_TR_NONE. */
MUST_CHECK bool tpm_start_session(struct tpm *tpm, TPM2_SE kind, ESYS_TR salt, ESYS_TR *session,
				  struct problem *problem);

#endif
