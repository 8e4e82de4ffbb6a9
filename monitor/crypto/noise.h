/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Noise with 25519, ChaChaPoly and SHA256, after revision 34 of the specification: the responder
 * of the pattern NK, for the kernel, and both ends of IK, for peers.
 */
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
/* The first of IK also has the initiator's key. */
#define NOISE_IK_OFFER_SIZE (NOISE_HANDSHAKE_SIZE + NOISE_KEY_SIZE + NOISE_TAG_SIZE)

struct noise_cipher {
	uint8_t key[NOISE_KEY_SIZE];
	uint64_t nonce;
};

/* Holds secrets: wipe it when done. After a failed handshake it is of no further use. */
struct noise {
	uint8_t chaining_key[NOISE_HASH_SIZE];
	uint8_t hash[NOISE_HASH_SIZE];
	uint8_t remote_ephemeral[NOISE_KEY_SIZE];
	/* Only in IK. The initiator keeps its own ephemeral secret until it has the answer. */
	uint8_t remote_static[NOISE_KEY_SIZE];
	uint8_t ephemeral[NOISE_KEY_SIZE];
	bool is_ik;
	struct noise_cipher handshake;
	struct noise_cipher receiving;
	struct noise_cipher sending;
};

#define NOISE_CHECKED __attribute__((warn_unused_result))

/* In both, @public_key is the responder's. */
void noise_start(struct noise *noise, const uint8_t *prologue, size_t size,
		 const uint8_t public_key[NOISE_KEY_SIZE]);
void noise_start_ik(struct noise *noise, const uint8_t *prologue, size_t size,
		    const uint8_t public_key[NOISE_KEY_SIZE]);

/*
 * The responder's. It reads "-> e, es", and in IK also "s, ss". That writes to @payload all of
 * @size but NOISE_HANDSHAKE_SIZE, or in IK but NOISE_IK_OFFER_SIZE.
 */
NOISE_CHECKED bool noise_read_handshake(struct noise *noise,
					const uint8_t secret_key[NOISE_KEY_SIZE],
					const uint8_t *message, size_t size, uint8_t *payload);

/*
 * It writes "<- e, ee", and in IK also "se". @ephemeral is fresh random bytes. @message gets
 * @size + NOISE_HANDSHAKE_SIZE.
 */
NOISE_CHECKED bool noise_write_handshake(struct noise *noise,
					 const uint8_t ephemeral[NOISE_KEY_SIZE],
					 const uint8_t *payload, size_t size, uint8_t *message);

/* The initiator's side of the same two, in IK. The first needs fresh random bytes in `ephemeral`.
 */
NOISE_CHECKED bool noise_write_offer(struct noise *noise, const uint8_t secret_key[NOISE_KEY_SIZE],
				     const uint8_t *payload, size_t size, uint8_t *message);
NOISE_CHECKED bool noise_read_answer(struct noise *noise, const uint8_t secret_key[NOISE_KEY_SIZE],
				     const uint8_t *message, size_t size, uint8_t *payload);

/* Transport messages, in place. Sealing needs room for NOISE_TAG_SIZE more; opening drops it. */
NOISE_CHECKED bool noise_seal(struct noise *noise, uint8_t *message, size_t size);
NOISE_CHECKED bool noise_open(struct noise *noise, uint8_t *message, size_t size);

#endif
