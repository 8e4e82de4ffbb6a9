// SPDX-License-Identifier: Apache-2.0
#include "monitor/crypto/noise.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

/* Exactly as long as a hash, so it is the first hash as it stands. */
static const uint8_t protocol_name[NOISE_HASH_SIZE] = "Noise_NK_25519_ChaChaPoly_SHA256";

struct nonce {
	uint8_t bytes[crypto_aead_chacha20poly1305_ietf_NPUBBYTES];
};

static struct nonce nonce_of(const struct noise_cipher *cipher)
{
	uint64_t counter = htole64(cipher->nonce);
	struct nonce nonce = { 0 };

	memcpy(nonce.bytes + sizeof(nonce) - sizeof(counter), &counter, sizeof(counter));
	return nonce;
}

/* @hash is the associated data of a handshake message, and otherwise NULL. */
static bool encrypt_with(struct noise_cipher *cipher, const uint8_t *hash, const uint8_t *plain,
			 size_t size, uint8_t *sealed)
{
	struct nonce nonce = nonce_of(cipher);

	if (cipher->nonce == UINT64_MAX)
		return false;
	cipher->nonce++;
	return crypto_aead_chacha20poly1305_ietf_encrypt(sealed, NULL, plain, size, hash,
							 hash ? NOISE_HASH_SIZE : 0, NULL,
							 nonce.bytes, cipher->key) == 0;
}

static bool decrypt_with(struct noise_cipher *cipher, const uint8_t *hash, const uint8_t *sealed,
			 size_t size, uint8_t *plain)
{
	struct nonce nonce = nonce_of(cipher);

	if (cipher->nonce == UINT64_MAX ||
	    crypto_aead_chacha20poly1305_ietf_decrypt(plain, NULL, NULL, sealed, size, hash,
						      hash ? NOISE_HASH_SIZE : 0, nonce.bytes,
						      cipher->key) != 0)
		return false;
	cipher->nonce++;
	return true;
}

static void mix_hash(struct noise *noise, const uint8_t *data, size_t size)
{
	crypto_hash_sha256_state state;

	crypto_hash_sha256_init(&state);
	crypto_hash_sha256_update(&state, noise->hash, sizeof(noise->hash));
	crypto_hash_sha256_update(&state, data, size);
	crypto_hash_sha256_final(&state, noise->hash);
}

/* The specification's HKDF with two outputs. @first may be @chaining_key. */
static void derive(const uint8_t *chaining_key, const uint8_t *input, size_t size, uint8_t *first,
		   uint8_t *second)
{
	uint8_t key[NOISE_HASH_SIZE];
	uint8_t block[NOISE_HASH_SIZE + 1] = { 1 };

	crypto_auth_hmacsha256(key, input, size, chaining_key);
	crypto_auth_hmacsha256(first, block, 1, key);
	memcpy(block, first, NOISE_HASH_SIZE);
	block[NOISE_HASH_SIZE] = 2;
	crypto_auth_hmacsha256(second, block, sizeof(block), key);
	sodium_memzero(key, sizeof(key));
	sodium_memzero(block, sizeof(block));
}

/* MixKey(DH(@secret_key, re)). Fails if the initiator's key has a small order. */
static bool mix_key(struct noise *noise, const uint8_t *secret_key, struct noise_cipher *cipher)
{
	uint8_t shared[crypto_scalarmult_BYTES];

	if (crypto_scalarmult(shared, secret_key, noise->remote_ephemeral) != 0)
		return false;
	derive(noise->chaining_key, shared, sizeof(shared), noise->chaining_key, cipher->key);
	cipher->nonce = 0;
	sodium_memzero(shared, sizeof(shared));
	return true;
}

void noise_start(struct noise *noise, const uint8_t *prologue, size_t size,
		 const uint8_t public_key[NOISE_KEY_SIZE])
{
	*noise = (struct noise){ 0 };
	memcpy(noise->hash, protocol_name, sizeof(protocol_name));
	memcpy(noise->chaining_key, protocol_name, sizeof(protocol_name));
	mix_hash(noise, prologue, size);
	mix_hash(noise, public_key, NOISE_KEY_SIZE);
}

bool noise_read_handshake(struct noise *noise, const uint8_t secret_key[NOISE_KEY_SIZE],
			  const uint8_t *message, size_t size, uint8_t *payload)
{
	if (size < NOISE_HANDSHAKE_SIZE)
		return false;
	memcpy(noise->remote_ephemeral, message, NOISE_KEY_SIZE);
	mix_hash(noise, message, NOISE_KEY_SIZE);
	message += NOISE_KEY_SIZE;
	size -= NOISE_KEY_SIZE;
	if (!mix_key(noise, secret_key, &noise->receiving) ||
	    !decrypt_with(&noise->receiving, noise->hash, message, size, payload))
		return false;
	mix_hash(noise, message, size);
	return true;
}

bool noise_write_handshake(struct noise *noise, const uint8_t ephemeral[NOISE_KEY_SIZE],
			   const uint8_t *payload, size_t size, uint8_t *message)
{
	if (crypto_scalarmult_base(message, ephemeral) != 0)
		return false;
	mix_hash(noise, message, NOISE_KEY_SIZE);
	message += NOISE_KEY_SIZE;
	if (!mix_key(noise, ephemeral, &noise->sending) ||
	    !encrypt_with(&noise->sending, noise->hash, payload, size, message))
		return false;
	mix_hash(noise, message, size + NOISE_TAG_SIZE);

	/* Split(): the first key is the initiator's. */
	derive(noise->chaining_key, (const uint8_t *)"", 0, noise->receiving.key,
	       noise->sending.key);
	noise->receiving.nonce = noise->sending.nonce = 0;
	sodium_memzero(noise->chaining_key, sizeof(noise->chaining_key));
	return true;
}

bool noise_seal(struct noise *noise, uint8_t *message, size_t size)
{
	return encrypt_with(&noise->sending, NULL, message, size, message);
}

bool noise_open(struct noise *noise, uint8_t *message, size_t size)
{
	return decrypt_with(&noise->receiving, NULL, message, size, message);
}
