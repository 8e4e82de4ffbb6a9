/* SPDX-License-Identifier: Apache-2.0 */
/* Which TPM this is: its two keys, their fingerprint, and its maker's word for them. */
#ifndef CITADEL_CLI_TPM_IDENTITY_H
#define CITADEL_CLI_TPM_IDENTITY_H

#include <jansson.h>

#include "cli/util/arguments.h"
#include "common/tpm/keys.h"

/* Of each JSON object that describes a TPM. */
#define TPM_JSON_FORMAT 1

struct tpm_identity {
	struct tpm_key quote_key, session_key;
};

/* That of --tpm, or else the usual one. */
const char *tpm_device(const struct arguments *arguments);

/* Opens the TPM, and leaves both keys loaded. */
MUST_CHECK bool tpm_identify(struct tpm *tpm, const char *device, struct tpm_identity *identity,
			     struct problem *problem);

void tpm_fingerprint(const struct tpm_identity *identity, uint8_t fingerprint[TPM_HASH_SIZE]);

/* An object with the format and the two keys. */
json_t *json_of_tpm_identity(const struct tpm_identity *identity);
/* Reads one back. The keys get no handles. */
MUST_CHECK bool tpm_identity_from_json(const json_t *object, struct tpm_identity *identity);

/* Reads a string of hex digits, for which @bytes has @room. */
MUST_CHECK bool bytes_from_json(const json_t *value, uint8_t *bytes, size_t room, size_t *size);

#endif
