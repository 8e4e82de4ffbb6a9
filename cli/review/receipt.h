/* SPDX-License-Identifier: Apache-2.0 */
/* A receipt's file. docs/internals/storage.md has the format. */
#ifndef CITADEL_CLI_REVIEW_RECEIPT_H
#define CITADEL_CLI_REVIEW_RECEIPT_H

#include <stdio.h>

#include "cli/review/contents.h"
#include "envelope.pb-c.h"

#define MAX_RECEIPT_FILE ((size_t)256 << 20)
/* For a file of that size. A short line can stand for a large struct. */
#define RECEIPT_BUDGET(size) (CONTENTS_BUDGET + 32 * (size))

struct receipts {
	/* One for a submission, and otherwise one for each file. */
	size_t count;
	const Citadel__Receipt **signed_parts;
	/* The link key of the one monitor that signed them all. Nothing says yet that it is
	 * trusted. */
	uint8_t monitor[crypto_scalarmult_BYTES];
	/* A submission's files; or else each file's destination and digest, with no size. */
	struct contents files;
};

/* A file is the start, its envelopes, and then for a submission the list. Check ferror(). */
void receipt_write_start(FILE *stream);
void receipt_write_envelope(FILE *stream, ProtobufCBinaryData envelope);
void receipt_write_list(FILE *stream, const struct contents *contents);

/* Checks each signature against the key that the envelope names, and the list against its digest.
 */
MUST_CHECK bool receipts_parse(ProtobufCBinaryData file, struct arena *arena,
			       struct receipts *receipts, struct problem *problem);

#endif
