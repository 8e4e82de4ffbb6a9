/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The initiator of Noise_NK_25519_ChaChaPoly_SHA256
 *
 * It draws no randomness and allocates nothing, so that the tests can run it in
 * user space against published vectors.
 */

#ifndef _SECURITY_CITADEL_NOISE_H
#define _SECURITY_CITADEL_NOISE_H

#include <linux/types.h>

#define CITADEL_NOISE_KEY	32
#define CITADEL_NOISE_TAG	16
/* What a handshake message adds to its payload. */
#define CITADEL_NOISE_HANDSHAKE	(CITADEL_NOISE_KEY + CITADEL_NOISE_TAG)

struct citadel_cipher {
	u8 key[CITADEL_NOISE_KEY];
	u64 nonce;
};

struct citadel_noise {
	u8 chain[CITADEL_NOISE_KEY];
	u8 hash[CITADEL_NOISE_KEY];
	/* The caller sets this to random bytes before it begins. */
	u8 ephemeral[CITADEL_NOISE_KEY];
	struct citadel_cipher send;
	struct citadel_cipher receive;
};

bool citadel_noise_begin(struct citadel_noise *noise, const u8 *remote_key,
			 const u8 *prologue, size_t prologue_len,
			 const u8 *payload, size_t payload_len, u8 *message);
bool citadel_noise_finish(struct citadel_noise *noise, const u8 *message,
			  size_t len, u8 *payload);
bool citadel_noise_seal(struct citadel_noise *noise, u8 *data, size_t len);
bool citadel_noise_open(struct citadel_noise *noise, u8 *data, size_t len);

#endif /* _SECURITY_CITADEL_NOISE_H */
