// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The initiator of Noise_NK_25519_ChaChaPoly_SHA256
 *
 *	<- s
 *	...
 *	-> e, es
 *	<- e, ee
 */

#include <crypto/chacha20poly1305.h>
#include <crypto/curve25519.h>
#include <crypto/sha2.h>
#include <linux/limits.h>
#include <linux/string.h>

#include "noise.h"

#define KEY	CITADEL_NOISE_KEY
#define TAG	CITADEL_NOISE_TAG

/* Exactly as long as a hash, so it is the first hash as it stands. */
static const char protocol_name[] = "Noise_NK_25519_ChaChaPoly_SHA256";

static void hash_padded(u8 *out, const u8 *key, u8 pad, const u8 *data, size_t len)
{
	u8 block[SHA256_BLOCK_SIZE];
	struct sha256_state state;

	memset(block, pad, sizeof(block));
	for (int i = 0; i < KEY; i++)
		block[i] ^= key[i];
	sha256_init(&state);
	sha256_update(&state, block, sizeof(block));
	sha256_update(&state, data, len);
	sha256_final(&state, out);
	memzero_explicit(block, sizeof(block));
}

/* RFC 2104, which lib/crypto lacks. @out may be @data. */
static void hmac(u8 *out, const u8 *key, const u8 *data, size_t len)
{
	hash_padded(out, key, 0x36, data, len);
	hash_padded(out, key, 0x5c, out, SHA256_DIGEST_SIZE);
}

/* Noise's HKDF with two outputs. @first may be @chain. */
static void hkdf(u8 *first, u8 *second, const u8 *chain, const u8 *input, size_t len)
{
	u8 secret[KEY], block[KEY + 1] = { 1 };

	hmac(secret, chain, input, len);
	hmac(block, secret, block, 1);
	memcpy(first, block, KEY);
	block[KEY] = 2;
	hmac(second, secret, block, sizeof(block));
	memzero_explicit(secret, sizeof(secret));
	memzero_explicit(block, sizeof(block));
}

static void mix_hash(struct citadel_noise *noise, const u8 *data, size_t len)
{
	struct sha256_state state;

	sha256_init(&state);
	sha256_update(&state, noise->hash, KEY);
	sha256_update(&state, data, len);
	sha256_final(&state, noise->hash);
}

/* Mixes in a Diffie-Hellman result, and derives the @key for one payload. */
static bool mix_shared(struct citadel_noise *noise, const u8 *public, u8 *key)
{
	u8 shared[KEY];

	if (!curve25519(shared, noise->ephemeral, public))
		return false;
	hkdf(noise->chain, key, noise->chain, shared, KEY);
	memzero_explicit(shared, sizeof(shared));
	return true;
}

/* Writes the first message: CITADEL_NOISE_HANDSHAKE + @payload_len bytes. */
bool citadel_noise_begin(struct citadel_noise *noise, const u8 *remote_key,
			 const u8 *prologue, size_t prologue_len,
			 const u8 *payload, size_t payload_len, u8 *message)
{
	u8 key[KEY];

	memcpy(noise->hash, protocol_name, KEY);
	memcpy(noise->chain, protocol_name, KEY);
	mix_hash(noise, prologue, prologue_len);
	mix_hash(noise, remote_key, KEY);

	curve25519_clamp_secret(noise->ephemeral);
	if (!curve25519_generate_public(message, noise->ephemeral))
		return false;
	mix_hash(noise, message, KEY);
	if (!mix_shared(noise, remote_key, key))
		return false;

	chacha20poly1305_encrypt(message + KEY, payload, payload_len,
				 noise->hash, KEY, 0, key);
	mix_hash(noise, message + KEY, payload_len + TAG);
	memzero_explicit(key, sizeof(key));
	return true;
}

/*
 * Reads the reply, whose payload is @len - CITADEL_NOISE_HANDSHAKE bytes, and
 * sets up both ciphers. After a failure @noise is of no more use.
 */
bool citadel_noise_finish(struct citadel_noise *noise, const u8 *message,
			  size_t len, u8 *payload)
{
	u8 key[KEY];
	bool ok;

	if (len < CITADEL_NOISE_HANDSHAKE)
		return false;

	mix_hash(noise, message, KEY);
	ok = mix_shared(noise, message, key) &&
	     chacha20poly1305_decrypt(payload, message + KEY, len - KEY,
				      noise->hash, KEY, 0, key);
	if (ok) {
		mix_hash(noise, message + KEY, len - KEY);
		hkdf(noise->send.key, noise->receive.key, noise->chain, key, 0);
		noise->send.nonce = 0;
		noise->receive.nonce = 0;
	}

	memzero_explicit(key, sizeof(key));
	memzero_explicit(noise->chain, KEY);
	memzero_explicit(noise->ephemeral, KEY);
	return ok;
}

/* Encrypts @len bytes in place and adds a tag after them. */
bool citadel_noise_seal(struct citadel_noise *noise, u8 *data, size_t len)
{
	struct citadel_cipher *cipher = &noise->send;

	if (cipher->nonce == U64_MAX)
		return false;
	chacha20poly1305_encrypt(data, data, len, NULL, 0, cipher->nonce++, cipher->key);
	return true;
}

/* Decrypts in place @len bytes that end in a tag. */
bool citadel_noise_open(struct citadel_noise *noise, u8 *data, size_t len)
{
	struct citadel_cipher *cipher = &noise->receive;

	if (cipher->nonce == U64_MAX ||
	    !chacha20poly1305_decrypt(data, data, len, NULL, 0, cipher->nonce, cipher->key))
		return false;
	cipher->nonce++;
	return true;
}
