// SPDX-License-Identifier: Apache-2.0
#include "monitor/crypto/noise.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

/* Exactly as long as a hash, so each is the first hash as it stands. */
static const uint8_t nk_name[NOISE_HASH_SIZE] = "Noise_NK_25519_ChaChaPoly_SHA256";
static const uint8_t ik_name[NOISE_HASH_SIZE] = "Noise_IK_25519_ChaChaPoly_SHA256";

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

/* MixKey(DH(@secret_key, @public_key)). Fails if the public key has a small order. */
static bool mix_key(struct noise *noise, const uint8_t *secret_key, const uint8_t *public_key)
{
	uint8_t shared[crypto_scalarmult_BYTES];

	if (crypto_scalarmult(shared, secret_key, public_key) != 0)
		return false;
	derive(noise->chaining_key, shared, sizeof(shared), noise->chaining_key,
	       noise->handshake.key);
	noise->handshake.nonce = 0;
	sodium_memzero(shared, sizeof(shared));
	return true;
}

static bool encrypt_and_hash(struct noise *noise, const uint8_t *plain, size_t size,
			     uint8_t *sealed)
{
	if (!encrypt_with(&noise->handshake, noise->hash, plain, size, sealed))
		return false;
	mix_hash(noise, sealed, size + NOISE_TAG_SIZE);
	return true;
}

static bool decrypt_and_hash(struct noise *noise, const uint8_t *sealed, size_t size,
			     uint8_t *plain)
{
	if (!decrypt_with(&noise->handshake, noise->hash, sealed, size, plain))
		return false;
	mix_hash(noise, sealed, size);
	return true;
}

static bool write_ephemeral(struct noise *noise, const uint8_t *ephemeral, uint8_t *message)
{
	if (crypto_scalarmult_base(message, ephemeral) != 0)
		return false;
	mix_hash(noise, message, NOISE_KEY_SIZE);
	return true;
}

static void read_ephemeral(struct noise *noise, const uint8_t *message)
{
	memcpy(noise->remote_ephemeral, message, NOISE_KEY_SIZE);
	mix_hash(noise, message, NOISE_KEY_SIZE);
}

static void split(struct noise *noise, struct noise_cipher *initiators,
		  struct noise_cipher *responders)
{
	derive(noise->chaining_key, (const uint8_t *)"", 0, initiators->key, responders->key);
	sodium_memzero(noise->chaining_key, sizeof(noise->chaining_key));
	sodium_memzero(noise->ephemeral, sizeof(noise->ephemeral));
	sodium_memzero(&noise->handshake, sizeof(noise->handshake));
}

static void start(struct noise *noise, bool is_ik, const uint8_t *prologue, size_t size,
		  const uint8_t public_key[NOISE_KEY_SIZE])
{
	*noise = (struct noise){ .is_ik = is_ik };
	memcpy(noise->hash, is_ik ? ik_name : nk_name, NOISE_HASH_SIZE);
	memcpy(noise->chaining_key, noise->hash, NOISE_HASH_SIZE);
	mix_hash(noise, prologue, size);
	mix_hash(noise, public_key, NOISE_KEY_SIZE);
}

void noise_start(struct noise *noise, const uint8_t *prologue, size_t size,
		 const uint8_t public_key[NOISE_KEY_SIZE])
{
	start(noise, false, prologue, size, public_key);
}

void noise_start_ik(struct noise *noise, const uint8_t *prologue, size_t size,
		    const uint8_t public_key[NOISE_KEY_SIZE])
{
	start(noise, true, prologue, size, public_key);
	/* The responder replaces it with the initiator's. */
	memcpy(noise->remote_static, public_key, NOISE_KEY_SIZE);
}

bool noise_read_handshake(struct noise *noise, const uint8_t secret_key[NOISE_KEY_SIZE],
			  const uint8_t *message, size_t size, uint8_t *payload)
{
	size_t before =
		(noise->is_ik ? NOISE_IK_OFFER_SIZE : NOISE_HANDSHAKE_SIZE) - NOISE_TAG_SIZE;

	if (size < before + NOISE_TAG_SIZE)
		return false;
	read_ephemeral(noise, message);
	if (!mix_key(noise, secret_key, noise->remote_ephemeral))
		return false;
	if (noise->is_ik &&
	    (!decrypt_and_hash(noise, message + NOISE_KEY_SIZE, NOISE_KEY_SIZE + NOISE_TAG_SIZE,
			       noise->remote_static) ||
	     !mix_key(noise, secret_key, noise->remote_static)))
		return false;
	return decrypt_and_hash(noise, message + before, size - before, payload);
}

bool noise_write_handshake(struct noise *noise, const uint8_t ephemeral[NOISE_KEY_SIZE],
			   const uint8_t *payload, size_t size, uint8_t *message)
{
	if (!write_ephemeral(noise, ephemeral, message) ||
	    !mix_key(noise, ephemeral, noise->remote_ephemeral) ||
	    (noise->is_ik && !mix_key(noise, ephemeral, noise->remote_static)) ||
	    !encrypt_and_hash(noise, payload, size, message + NOISE_KEY_SIZE))
		return false;
	split(noise, &noise->receiving, &noise->sending);
	return true;
}

bool noise_write_offer(struct noise *noise, const uint8_t secret_key[NOISE_KEY_SIZE],
		       const uint8_t *payload, size_t size, uint8_t *message)
{
	uint8_t own[NOISE_KEY_SIZE];

	return crypto_scalarmult_base(own, secret_key) == 0 &&
	       write_ephemeral(noise, noise->ephemeral, message) &&
	       mix_key(noise, noise->ephemeral, noise->remote_static) &&
	       encrypt_and_hash(noise, own, sizeof(own), message + NOISE_KEY_SIZE) &&
	       mix_key(noise, secret_key, noise->remote_static) &&
	       encrypt_and_hash(noise, payload, size,
				message + NOISE_IK_OFFER_SIZE - NOISE_TAG_SIZE);
}

bool noise_read_answer(struct noise *noise, const uint8_t secret_key[NOISE_KEY_SIZE],
		       const uint8_t *message, size_t size, uint8_t *payload)
{
	if (size < NOISE_HANDSHAKE_SIZE)
		return false;
	read_ephemeral(noise, message);
	if (!mix_key(noise, noise->ephemeral, noise->remote_ephemeral) ||
	    !mix_key(noise, secret_key, noise->remote_ephemeral) ||
	    !decrypt_and_hash(noise, message + NOISE_KEY_SIZE, size - NOISE_KEY_SIZE, payload))
		return false;
	split(noise, &noise->sending, &noise->receiving);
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
