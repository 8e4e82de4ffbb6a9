/* SPDX-License-Identifier: Apache-2.0 */
/* The responder of Noise_NK_25519_ChaChaPoly_SHA256, after revision 34 of the specification. */
#ifndef CITADEL_MONITOR_CRYPTO_NOISE_H
#define CITADEL_MONITOR_CRYPTO_NOISE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NOISE_KEY_SIZE 32
#define NOISE_HASH_SIZE 32
/* What sealing adds to a message, and what a handshake message adds to its payload. */
#define NOISE_TAG_SIZE 16
#define NOISE_HANDSHAKE_SIZE (NOISE_KEY_SIZE + NOISE_TAG_SIZE)

struct noise_cipher {
	uint8_t key[NOISE_KEY_SIZE];
	uint64_t nonce;
};

/* Holds secrets: wipe it when done. After a failed handshake it is of no further use. */
struct noise {
	uint8_t chaining_key[NOISE_HASH_SIZE];
	uint8_t hash[NOISE_HASH_SIZE];
	uint8_t remote_ephemeral[NOISE_KEY_SIZE];
	struct noise_cipher receiving;
	struct noise_cipher sending;
};

#define NOISE_CHECKED __attribute__((warn_unused_result))

void noise_start(struct noise *noise, const uint8_t *prologue, size_t size,
		 const uint8_t public_key[NOISE_KEY_SIZE]);

/* "-> e, es". Writes @size - NOISE_HANDSHAKE_SIZE bytes to @payload. */
NOISE_CHECKED bool noise_read_handshake(struct noise *noise,
					const uint8_t secret_key[NOISE_KEY_SIZE],
					const uint8_t *message, size_t size, uint8_t *payload);

/* "<- e, ee". @ephemeral is fresh random bytes. Writes @size + NOISE_HANDSHAKE_SIZE to @message. */
NOISE_CHECKED bool noise_write_handshake(struct noise *noise,
					 const uint8_t ephemeral[NOISE_KEY_SIZE],
					 const uint8_t *payload, size_t size, uint8_t *message);

/* Transport messages, in place. Sealing needs room for NOISE_TAG_SIZE more; opening drops it. */
NOISE_CHECKED bool noise_seal(struct noise *noise, uint8_t *message, size_t size);
NOISE_CHECKED bool noise_open(struct noise *noise, uint8_t *message, size_t size);

#endif
