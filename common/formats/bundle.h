/* SPDX-License-Identifier: Apache-2.0 */
/* A policy in its envelope. */
#ifndef CITADEL_COMMON_FORMATS_BUNDLE_H
#define CITADEL_COMMON_FORMATS_BUNDLE_H

#include "bundle.pb-c.h"
#include "common/formats/envelope.h"

#define BUNDLE_MAX_SIZE ((size_t)64 << 20)
#define BUNDLE_HASH_SIZE ENVELOPE_HASH_SIZE

/* Release with bundle_close(), whether or not bundle_open() succeeded. */
struct bundle {
	/* Not yet checked: see policy_check(). */
	Citadel__Policy *rows;
	/* What MonitorStatus calls `policy_hash`. */
	uint8_t hash[BUNDLE_HASH_SIZE];
	struct arena arena;
};

/* Does @file start as a bundle does, and so not as SQL? */
bool bundle_has_magic(ProtobufCBinaryData file);

/* Packs and signs @rows as they are. The caller frees @file->data. */
MUST_CHECK bool bundle_sign(const Citadel__Policy *rows,
			    const uint8_t secret_key[crypto_sign_SECRETKEYBYTES],
			    ProtobufCBinaryData *file, struct problem *problem);

/*
 * Verifies that the Ed25519 key @owner_key signed @file, and only then unpacks the rows. A NULL
 * key skips the signature, for a bundle that is only to be shown or was verified before.
 */
MUST_CHECK bool bundle_open(struct bundle *bundle, ProtobufCBinaryData file,
			    const uint8_t *owner_key, struct problem *problem);

void bundle_close(struct bundle *bundle);

#endif
