/* SPDX-License-Identifier: Apache-2.0 */
/* Signed messages (proto/envelope.proto). Call sodium_init() before using any of formats/. */
#ifndef CITADEL_COMMON_FORMATS_ENVELOPE_H
#define CITADEL_COMMON_FORMATS_ENVELOPE_H

#include <sodium.h>

#include "common/util/arena.h"

#define ENVELOPE_HASH_SIZE crypto_hash_sha256_BYTES

struct envelope_kind {
	char magic[8];
	const char *context;
	/* For messages: what it is called, and who signs it. */
	const char *name;
	const char *signer;
	const ProtobufCMessageDescriptor *payload;
	size_t max_size;
};

extern const struct envelope_kind envelope_bundle, envelope_order, envelope_log_head,
	envelope_token, envelope_archive, envelope_receipt;

/* Makes the Ed25519 signature of @message. */
typedef void envelope_signer(const void *context, const uint8_t *message, size_t size,
			     uint8_t signature[crypto_sign_BYTES]);

/* An envelope_signer whose context is the secret key. */
envelope_signer envelope_sign_with_key;

bool envelope_has_magic(const struct envelope_kind *kind, ProtobufCBinaryData file);

/* Packs and signs @payload. The caller frees @file->data. */
MUST_CHECK bool envelope_seal(const struct envelope_kind *kind, const void *payload,
			      envelope_signer *sign, const void *context, ProtobufCBinaryData *file,
			      struct problem *problem);

/*
 * Verifies that the Ed25519 key @signer signed @file, and only then unpacks its payload into
 * @arena. A NULL key skips the signature. Unless @hash is NULL it gets the payload's SHA-256.
 */
MUST_CHECK void *envelope_open(const struct envelope_kind *kind, ProtobufCBinaryData file,
			       const uint8_t *signer, uint8_t *hash, struct arena *arena,
			       struct problem *problem);

#endif
