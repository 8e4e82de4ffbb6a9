/* SPDX-License-Identifier: Apache-2.0 */
#pragma once
#include <sodium.h>

/* libsodium clamps each time that it multiplies. */
#define curve25519_clamp_secret(secret) ((void)(secret))
#define curve25519(shared, secret, point) (crypto_scalarmult(shared, secret, point) == 0)
#define curve25519_generate_public(point, secret) (crypto_scalarmult_base(point, secret) == 0)
