/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The secrets and the keys for signing. The database holds each wrapped: encrypted under a key that
 * only the gate has, and tied to its kind and name. No way through the gate gives out a private
 * key.
 */
#ifndef CITADEL_MONITOR_CRYPTO_WRAPPED_H
#define CITADEL_MONITOR_CRYPTO_WRAPPED_H

#include <sodium.h>

#include "common/util/arena.h"

/* A nonce, before what is wrapped, and a tag after it. */
#define WRAPPING_SIZE \
	(crypto_aead_xchacha20poly1305_ietf_NPUBBYTES + crypto_aead_xchacha20poly1305_ietf_ABYTES)

/* Each gives no bytes if it fails. @sealed is as in a SecretOrder. */
ProtobufCBinaryData wrapped_take_secret(const char *name, ProtobufCBinaryData sealed,
					struct arena *arena, struct problem *problem);
/* For one that an earlier version has stored as it is. */
ProtobufCBinaryData wrapped_adopt_secret(const char *name, ProtobufCBinaryData value,
					 struct arena *arena);
ProtobufCBinaryData wrapped_reveal_secret(const char *name, ProtobufCBinaryData wrapped,
					  struct arena *arena);

#define PRIVATE_KEY_SIZE 32
#define SIGNATURE_SIZE 64
#define MAX_PUBLIC_KEY 65

struct signing_key {
	Citadel__KeyType type;
	/* As a Key has it, and then zeros. */
	uint8_t public_key[MAX_PUBLIC_KEY];
	uint8_t wrapped[PRIVATE_KEY_SIZE + WRAPPING_SIZE];
};

/* 0 for a type that is not known. */
size_t public_key_size(Citadel__KeyType type);

/* Completes @key, which has its type. @sealed is as in a KeyOrder: with no bytes, it makes one. */
MUST_CHECK bool wrapped_take_key(const char *name, ProtobufCBinaryData sealed,
				 struct signing_key *key);
MUST_CHECK bool wrapped_use_key(const char *name, const struct signing_key *key,
				ProtobufCBinaryData data, uint8_t signature[SIGNATURE_SIZE]);

/* In place, for the data key that rotation_stage() took. @key is NULL for a secret. */
MUST_CHECK bool wrapped_rewrap(const char *name, const struct signing_key *key,
			       ProtobufCBinaryData wrapped);

#endif
