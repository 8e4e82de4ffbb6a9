/* SPDX-License-Identifier: Apache-2.0 */
/* What a monitor claims, and the file that carries it: see docs/attestation.md. */
#ifndef CITADEL_CLI_OWNER_EVIDENCE_H
#define CITADEL_CLI_OWNER_EVIDENCE_H

#include <citadel/citadel.h>

#include "cli/util/arguments.h"
#include "cli/util/output.h"
#include "common/util/arena.h"

/* Enough for an arena that takes one Evidence. */
#define EVIDENCE_BUDGET ((size_t)8 << 20)

extern const struct output_kind output_evidence;

/* These complain and return NULL, or return evidence whose `key` has the right size. */
const Citadel__Evidence *evidence_of_running(const unsigned char nonce[CITADEL_KEY_SIZE],
					     struct arena *arena);
const Citadel__Evidence *evidence_of_waiting(const struct arguments *arguments,
					     const unsigned char nonce[CITADEL_KEY_SIZE],
					     struct arena *arena);
/* It reads only what a handover needs: the host, the stage, the key, the quote, the wrapped keys.
 */
const Citadel__Evidence *evidence_of_file(const char *path, struct arena *arena);

/* The content of the file. */
char *evidence_text(const Citadel__Evidence *evidence, const unsigned char nonce[CITADEL_KEY_SIZE]);

#endif
