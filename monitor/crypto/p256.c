// SPDX-License-Identifier: Apache-2.0
#include "monitor/crypto/p256.h"

#include <nettle/bignum.h>
#include <nettle/ecc-curve.h>
#include <nettle/ecdsa.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "monitor/host/diagnostics.h"

#define UNCOMPRESSED 4

static void *allocate(size_t size)
{
	void *memory = malloc(size);

	if (!memory)
		DIE("out of memory");
	return memory;
}

static void release(void *memory, size_t size)
{
	sodium_memzero(memory, size);
	free(memory);
}

static void *resize(void *memory, size_t old_size, size_t size)
{
	void *copy = memcpy(allocate(size), memory, old_size < size ? old_size : size);

	release(memory, old_size);
	return copy;
}

void p256_start(void)
{
	mp_set_memory_functions(allocate, resize, release);
}

/* Call ecc_scalar_clear() whether or not it succeeds. */
static bool read_scalar(struct ecc_scalar *scalar, const uint8_t key[P256_NUMBER_SIZE])
{
	mpz_t number;
	bool in_range;

	ecc_scalar_init(scalar, nettle_get_secp_256r1());
	nettle_mpz_init_set_str_256_u(number, P256_NUMBER_SIZE, key);
	in_range = ecc_scalar_set(scalar, number);
	mpz_clear(number);
	return in_range;
}

static void put_pair(uint8_t pair[2 * P256_NUMBER_SIZE], const mpz_t first, const mpz_t second)
{
	nettle_mpz_get_str_256(P256_NUMBER_SIZE, pair, first);
	nettle_mpz_get_str_256(P256_NUMBER_SIZE, pair + P256_NUMBER_SIZE, second);
}

bool p256_public(const uint8_t key[P256_NUMBER_SIZE], uint8_t point[P256_POINT_SIZE])
{
	struct ecc_scalar scalar;
	bool ok = read_scalar(&scalar, key);
	struct ecc_point product;
	mpz_t x, y;

	if (ok) {
		ecc_point_init(&product, scalar.ecc);
		mpz_inits(x, y, NULL);
		ecc_point_mul_g(&product, &scalar);
		ecc_point_get(&product, x, y);
		point[0] = UNCOMPRESSED;
		put_pair(point + 1, x, y);
		mpz_clears(x, y, NULL);
		ecc_point_clear(&product);
	}
	ecc_scalar_clear(&scalar);
	return ok;
}

static void draw(void *source, size_t size, uint8_t *bytes)
{
	(*(p256_random_fn **)source)(bytes, size);
}

bool p256_sign(const uint8_t key[P256_NUMBER_SIZE], const uint8_t *digest, size_t size,
	       p256_random_fn *random_bytes, uint8_t signature[2 * P256_NUMBER_SIZE])
{
	struct ecc_scalar scalar;
	bool ok = read_scalar(&scalar, key) && size && size <= P256_MAX_DIGEST;
	struct dsa_signature pair;

	if (ok) {
		dsa_signature_init(&pair);
		ecdsa_sign(&scalar, (void *)&random_bytes, draw, size, digest, &pair);
		put_pair(signature, pair.r, pair.s);
		dsa_signature_clear(&pair);
	}
	ecc_scalar_clear(&scalar);
	return ok;
}
