/* SPDX-License-Identifier: Apache-2.0 */
/* The data key, what comes from it, and how it travels: see docs/internals/storage.md. */
#ifndef CITADEL_COMMON_FORMATS_KEYS_H
#define CITADEL_COMMON_FORMATS_KEYS_H

#include <sodium.h>

#include "common/util/problem.h"

#define KEY_SIZE 32
#define KEYS_FORMAT 1
/* The same layout, for a store that must be bound to a TPM before it is used. */
#define KEYS_FORMAT_TPM 2

/* Stored and sealed as it lies. It holds a secret: wipe it when done. */
struct keys {
	uint8_t format;
	/* 1 if only an enclave may have the data key, and 0 if no enclave may. */
	uint8_t for_sgx;
	uint8_t data_key[KEY_SIZE];
	/* Ed25519. */
	uint8_t owner_key[KEY_SIZE];
};

/* A struct keys, sealed to the owner or to a waiting monitor. */
struct sealed_keys {
	uint8_t bytes[sizeof(struct keys) + crypto_box_SEALBYTES];
};

/* What a rotation seals. The link key ties it to one store, whichever order it is put in. */
struct succession {
	struct keys keys;
	uint8_t replaces[KEY_SIZE];
};

/* All that comes from the data key. Wipe it when done. */
struct derived_keys {
	uint8_t sealing[KEY_SIZE];
	/* Ed25519, for the log. */
	uint8_t signing_secret[crypto_sign_SECRETKEYBYTES];
	uint8_t signing_public[KEY_SIZE];
	/* The X25519 form of the same pair. */
	uint8_t link_secret[KEY_SIZE];
	uint8_t link_public[KEY_SIZE];
	/* What the keys of the gateway's certificate authorities come from. */
	uint8_t authorities[KEY_SIZE];
	/* For the secrets and the keys for signing, within the store. */
	uint8_t wrapping[KEY_SIZE];
};

static inline bool keys_format_is_known(const struct keys *keys)
{
	return keys->format == KEYS_FORMAT || keys->format == KEYS_FORMAT_TPM;
}

void keys_derive(const uint8_t data_key[KEY_SIZE], struct derived_keys *derived);

/* Is it an Ed25519 key that things can also be sealed to? */
bool keys_is_owner_key(ProtobufCBinaryData key);

/* Is @link_key the X25519 form of the Ed25519 key @signer? */
bool keys_signer_matches(const uint8_t signer[KEY_SIZE], const uint8_t link_key[KEY_SIZE]);

/* Both take X25519 keys. Opening fails too if what it finds is not well formed. */
MUST_CHECK bool keys_seal(const struct keys *keys, const uint8_t public_key[KEY_SIZE],
			  struct sealed_keys *sealed);
MUST_CHECK bool keys_open(ProtobufCBinaryData sealed, const uint8_t secret_key[KEY_SIZE],
			  struct keys *keys);

#endif
