// SPDX-License-Identifier: Apache-2.0
#include "monitor/crypto/wrapped.h"

#include <string.h>

#include "common/rows/credential.h"
#include "common/rows/limits.h"
#include "monitor/crypto/inside.h"
#include "monitor/crypto/p256.h"

#define NONCE_SIZE crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
/* Secrets stay padded, as their orders have them. */
#define MAX_PADDED (POLICY_MAX_SECRET + POLICY_SECRET_PADDING)
#define NAME(name) GATE_BYTES(name, strlen(name))

/*
 * What a wrapped value is tied to. Ed25519 would give its key away if it signed beside the wrong
 * public half. For a secret, all but the name is zeros.
 */
struct tie {
	uint8_t type;
	uint8_t public_key[MAX_PUBLIC_KEY];
	char name[POLICY_MAX_SECRET_NAME];
};

static bool tie_to(struct tie *tie, struct gate_argument name, const struct signing_key *key)
{
	*tie = (struct tie){ 0 };
	if (name.size > sizeof(tie->name) || (key && !public_key_size(key->type)))
		return false;
	memcpy(tie->name, name.data, name.size);
	if (key) {
		tie->type = (uint8_t)key->type;
		memcpy(tie->public_key, key->public_key, MAX_PUBLIC_KEY);
	}
	return true;
}

static const struct derived_keys *present_keys(const struct vault *vault)
{
	return &vault->derived;
}

/* @wrapped has room for WRAPPING_SIZE more than @size. */
static bool wrap(const struct derived_keys *keys, const struct tie *tie, const uint8_t *value,
		 size_t size, uint8_t *wrapped)
{
	uint8_t nonce[NONCE_SIZE];

	randombytes_buf(nonce, sizeof(nonce));
	return crypto_aead_xchacha20poly1305_ietf_encrypt(
		       mempcpy(wrapped, nonce, sizeof(nonce)), NULL, value, size,
		       (const uint8_t *)tie, sizeof(*tie), NULL, nonce, keys->wrapping) == 0;
}

static bool unwrap(const struct vault *vault, const struct tie *tie, const uint8_t *wrapped,
		   uint8_t *value, size_t size)
{
	return crypto_aead_xchacha20poly1305_ietf_decrypt(
		       value, NULL, NULL, wrapped + NONCE_SIZE, size + WRAPPING_SIZE - NONCE_SIZE,
		       (const uint8_t *)tie, sizeof(*tie), wrapped, vault->derived.wrapping) == 0;
}

static bool open_sealed(const struct vault *vault, struct gate_argument sealed, uint8_t *value,
			size_t size)
{
	return sealed.size == size + crypto_box_SEALBYTES &&
	       crypto_box_seal_open(value, sealed.data, sealed.size, vault->derived.link_public,
				    vault->derived.link_secret) == 0;
}

/* Of the padded secret in @wrapped, or 0 if that cannot be one. */
static size_t padded_size(struct gate_argument wrapped)
{
	return wrapped.size > WRAPPING_SIZE && wrapped.size <= MAX_PADDED + WRAPPING_SIZE
		       ? wrapped.size - WRAPPING_SIZE
		       : 0;
}

/* Takes the name, the sealed secret, room for the wrapped one, and a problem. */
bool inside_take_secret(void *guarded, const struct gate_argument *arguments)
{
	size_t size = padded_size(arguments[2]);
	uint8_t padded[MAX_PADDED];
	ProtobufCBinaryData value = { 0, padded };
	struct tie tie;

	if (!size || !tie_to(&tie, arguments[0], NULL) ||
	    !open_sealed(guarded, arguments[1], padded, size) ||
	    sodium_unpad(&value.len, padded, size, POLICY_SECRET_PADDING) != 0)
		return FAIL(arguments[3].data, INVALID,
			    "the secret was not sealed to this monitor");
	return policy_check_secret(value, arguments[3].data) &&
	       wrap(present_keys(guarded), &tie, padded, size, arguments[2].data);
}

ProtobufCBinaryData wrapped_take_secret(const char *name, ProtobufCBinaryData sealed,
					struct arena *arena, struct problem *problem)
{
	size_t size = sealed.len > crypto_box_SEALBYTES
			      ? sealed.len - crypto_box_SEALBYTES + WRAPPING_SIZE
			      : 0;
	uint8_t *wrapped = arena_alloc(arena, size);
	bool taken = arena_succeeded(arena, problem) &&
		     GATE_CALL(ENTRY_TAKE_SECRET, NAME(name), GATE_BYTES(sealed.data, sealed.len),
			       GATE_BYTES(wrapped, size), GATE_OBJECT(problem));

	return (ProtobufCBinaryData){ taken ? size : 0, wrapped };
}

/* Takes the name, the secret, and room for the wrapped one. */
bool inside_wrap_secret(void *guarded, const struct gate_argument *arguments)
{
	size_t size = padded_size(arguments[2]), length = arguments[1].size, padded_to;
	uint8_t padded[MAX_PADDED];
	struct tie tie;

	if (length >= size || !tie_to(&tie, arguments[0], NULL))
		return false;
	memcpy(padded, arguments[1].data, length);
	return sodium_pad(&padded_to, padded, length, POLICY_SECRET_PADDING, size) == 0 &&
	       padded_to == size &&
	       wrap(present_keys(guarded), &tie, padded, size, arguments[2].data);
}

ProtobufCBinaryData wrapped_adopt_secret(const char *name, ProtobufCBinaryData value,
					 struct arena *arena)
{
	size_t size =
		(value.len / POLICY_SECRET_PADDING + 1) * POLICY_SECRET_PADDING + WRAPPING_SIZE;
	uint8_t *wrapped = arena_alloc(arena, size);
	bool done =
		wrapped && GATE_CALL(ENTRY_WRAP_SECRET, NAME(name),
				     GATE_BYTES(value.data, value.len), GATE_BYTES(wrapped, size));

	return (ProtobufCBinaryData){ done ? size : 0, wrapped };
}

/* Takes the name, the wrapped secret, as much room for the secret, and room for its length. */
bool inside_reveal_secret(void *guarded, const struct gate_argument *arguments)
{
	size_t size = padded_size(arguments[1]);
	struct tie tie;

	return size && arguments[2].size >= size && tie_to(&tie, arguments[0], NULL) &&
	       unwrap(guarded, &tie, arguments[1].data, arguments[2].data, size) &&
	       sodium_unpad(arguments[3].data, arguments[2].data, size, POLICY_SECRET_PADDING) == 0;
}

ProtobufCBinaryData wrapped_reveal_secret(const char *name, ProtobufCBinaryData wrapped,
					  struct arena *arena)
{
	ProtobufCBinaryData value = { 0, arena_alloc(arena, wrapped.len) };

	arena->wipes = true;
	if (!value.data ||
	    !GATE_CALL(ENTRY_REVEAL_SECRET, NAME(name), GATE_BYTES(wrapped.data, wrapped.len),
		       GATE_BYTES(value.data, wrapped.len), GATE_OBJECT(&value.len)))
		value.len = 0;
	return value;
}

size_t public_key_size(Citadel__KeyType type)
{
	if (type == CITADEL__KEY_TYPE__KEY_TYPE_ED25519)
		return crypto_sign_PUBLICKEYBYTES;
	return type == CITADEL__KEY_TYPE__KEY_TYPE_P256 ? P256_POINT_SIZE : 0;
}

/* Takes the name, the sealed key or no bytes, and a struct signing_key. */
bool inside_take_key(void *guarded, const struct gate_argument *arguments)
{
	struct signing_key *result = arguments[2].data, key = { .type = result->type };
	uint8_t private_key[PRIVATE_KEY_SIZE], whole[crypto_sign_SECRETKEYBYTES];
	bool imports = arguments[1].size, made;
	struct tie tie;

	if (imports && !open_sealed(guarded, arguments[1], private_key, sizeof(private_key)))
		return false;
	/* One random number in four billion is no P-256 key. */
	do {
		if (!imports)
			randombytes_buf(private_key, sizeof(private_key));
		made = key.type == CITADEL__KEY_TYPE__KEY_TYPE_P256
			       ? p256_public(private_key, key.public_key)
			       : crypto_sign_seed_keypair(key.public_key, whole, private_key) == 0;
	} while (!made && !imports);
	if (!made || !tie_to(&tie, arguments[0], &key) ||
	    !wrap(present_keys(guarded), &tie, private_key, sizeof(private_key), key.wrapped))
		return false;
	memcpy(result->public_key, key.public_key, sizeof(key.public_key));
	memcpy(result->wrapped, key.wrapped, sizeof(key.wrapped));
	return true;
}

bool wrapped_take_key(const char *name, ProtobufCBinaryData sealed, struct signing_key *key)
{
	return GATE_CALL(ENTRY_TAKE_KEY, NAME(name), GATE_BYTES(sealed.data, sealed.len),
			 GATE_OBJECT(key));
}

/* Takes the name, a struct signing_key, what is to be signed, and room for the signature. */
bool inside_use_key(void *guarded, const struct gate_argument *arguments)
{
	struct signing_key key = *(const struct signing_key *)arguments[1].data;
	uint8_t private_key[crypto_sign_SECRETKEYBYTES], signature[SIGNATURE_SIZE];
	struct gate_argument data = arguments[2];
	struct tie tie;
	bool made;

	if (!tie_to(&tie, arguments[0], &key) ||
	    !unwrap(guarded, &tie, key.wrapped, private_key, PRIVATE_KEY_SIZE))
		return false;
	memcpy(private_key + PRIVATE_KEY_SIZE, key.public_key, crypto_sign_PUBLICKEYBYTES);
	/* libsodium keeps half of the expanded key in the signature for a while. */
	made = key.type == CITADEL__KEY_TYPE__KEY_TYPE_P256
		       ? p256_sign(private_key, data.data, data.size, randombytes_buf, signature)
		       : crypto_sign_detached(signature, NULL, data.data, data.size, private_key) ==
				 0;
	if (made)
		memcpy(arguments[3].data, signature, sizeof(signature));
	return made;
}

bool wrapped_use_key(const char *name, const struct signing_key *key, ProtobufCBinaryData data,
		     uint8_t signature[SIGNATURE_SIZE])
{
	return GATE_CALL(ENTRY_USE_KEY, NAME(name), GATE_OBJECT(key),
			 GATE_BYTES(data.data ? data.data : (uint8_t *)"", data.len),
			 GATE_BYTES(signature, SIGNATURE_SIZE));
}

/* Takes the name, a struct signing_key that has no type for a secret, and what is wrapped. */
bool inside_rewrap(void *guarded, const struct gate_argument *arguments)
{
	struct signing_key key = *(const struct signing_key *)arguments[1].data;
	size_t size = padded_size(arguments[2]);
	const struct vault *vault = guarded;
	uint8_t value[MAX_PADDED];
	struct tie tie;

	return size && keys_format_is_known(&vault->next) &&
	       tie_to(&tie, arguments[0], key.type ? &key : NULL) &&
	       unwrap(vault, &tie, arguments[2].data, value, size) &&
	       wrap(&vault->next_derived, &tie, value, size, arguments[2].data);
}

bool wrapped_rewrap(const char *name, const struct signing_key *key, ProtobufCBinaryData wrapped)
{
	static const struct signing_key none;

	return GATE_CALL(ENTRY_REWRAP, NAME(name), GATE_OBJECT(key ? key : &none),
			 GATE_BYTES(wrapped.data, wrapped.len));
}
