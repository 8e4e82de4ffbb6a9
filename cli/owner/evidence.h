/* SPDX-License-Identifier: Apache-2.0 */
/* What a monitor claims, and the file that carries it: see docs/attestation.md. */
#ifndef CITADEL_CLI_OWNER_EVIDENCE_H
#define CITADEL_CLI_OWNER_EVIDENCE_H

#include <citadel/citadel.h>

#include "cli/tpm/identity.h"
#include "cli/util/arguments.h"
#include "cli/util/output.h"
#include "common/util/arena.h"

/* Enough for an arena that takes one Evidence. */
#define EVIDENCE_BUDGET ((size_t)8 << 20)

extern const struct output_kind output_evidence;

/* These complain and return NULL, or return evidence whose `key` has the right size. */
const Citadel__Evidence *evidence_of_running(const unsigned char nonce[CITADEL_KEY_SIZE],
					     struct arena *arena);
const Citadel__Evidence *evidence_for_rotation(const unsigned char nonce[CITADEL_KEY_SIZE],
					       struct arena *arena);
const Citadel__Evidence *evidence_of_waiting(const struct arguments *arguments,
					     const unsigned char nonce[CITADEL_KEY_SIZE],
					     struct arena *arena);
/* It reads all but the owner's key. Unless `tpm` is NULL, the file must name a TPM too. */
const Citadel__Evidence *evidence_of_file(const char *path, struct tpm_identity *tpm,
					  struct arena *arena);

/* The content of the file. `tpm` is the TPM's quote, or NULL. */
char *evidence_text(const Citadel__Evidence *evidence, const unsigned char nonce[CITADEL_KEY_SIZE],
		    json_t *tpm);

#endif
