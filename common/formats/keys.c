// SPDX-License-Identifier: Apache-2.0
#include "common/formats/keys.h"

#include <string.h>

#define KDF_CONTEXT "citadel1"
#define KDF_SEALING_KEY 1
#define KDF_IDENTITY 2
#define KDF_AUTHORITIES 3
#define KDF_WRAPPING 4

_Static_assert(sizeof(struct keys) == 66, "it is stored as it lies, so it must have no padding");

void keys_derive(const uint8_t data_key[KEY_SIZE], struct derived_keys *derived)
{
	uint8_t seed[crypto_sign_SEEDBYTES];

	crypto_kdf_derive_from_key(derived->sealing, sizeof(derived->sealing), KDF_SEALING_KEY,
				   KDF_CONTEXT, data_key);
	crypto_kdf_derive_from_key(derived->authorities, sizeof(derived->authorities),
				   KDF_AUTHORITIES, KDF_CONTEXT, data_key);
	crypto_kdf_derive_from_key(derived->wrapping, sizeof(derived->wrapping), KDF_WRAPPING,
				   KDF_CONTEXT, data_key);
	crypto_kdf_derive_from_key(seed, sizeof(seed), KDF_IDENTITY, KDF_CONTEXT, data_key);
	crypto_sign_seed_keypair(derived->signing_public, derived->signing_secret, seed);
	crypto_sign_ed25519_sk_to_curve25519(derived->link_secret, derived->signing_secret);
	crypto_scalarmult_base(derived->link_public, derived->link_secret);
	sodium_memzero(seed, sizeof(seed));
}

bool keys_is_owner_key(ProtobufCBinaryData key)
{
	uint8_t converted[KEY_SIZE];

	return key.len == KEY_SIZE &&
	       crypto_sign_ed25519_pk_to_curve25519(converted, key.data) == 0;
}

bool keys_signer_matches(const uint8_t signer[KEY_SIZE], const uint8_t link_key[KEY_SIZE])
{
	uint8_t converted[KEY_SIZE];

	return crypto_sign_ed25519_pk_to_curve25519(converted, signer) == 0 &&
	       memcmp(converted, link_key, KEY_SIZE) == 0;
}

bool keys_seal(const struct keys *keys, const uint8_t public_key[KEY_SIZE],
	       struct sealed_keys *sealed)
{
	return crypto_box_seal(sealed->bytes, (const uint8_t *)keys, sizeof(*keys), public_key) ==
	       0;
}

bool keys_open(ProtobufCBinaryData sealed, const uint8_t secret_key[KEY_SIZE], struct keys *keys)
{
	uint8_t public_key[KEY_SIZE];

	return sealed.len == sizeof(struct sealed_keys) &&
	       crypto_scalarmult_base(public_key, secret_key) == 0 &&
	       crypto_box_seal_open((uint8_t *)keys, sealed.data, sealed.len, public_key,
				    secret_key) == 0 &&
	       keys_format_is_known(keys) && keys->for_sgx <= 1 &&
	       keys_is_owner_key((ProtobufCBinaryData){ KEY_SIZE, keys->owner_key });
}
