/* SPDX-License-Identifier: Apache-2.0 */
/* ECDSA on P-256, by Nettle, whose signing takes a time that does not depend on any secret. */
#ifndef CITADEL_MONITOR_CRYPTO_P256_H
#define CITADEL_MONITOR_CRYPTO_P256_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Numbers are big-endian. */
#define P256_NUMBER_SIZE 32
#define P256_POINT_SIZE 65
#define P256_MAX_DIGEST 64

typedef void p256_random_fn(void *buffer, size_t size);

/* Has all that Nettle takes from the heap wiped when it is given back. */
void p256_start(void);

/* These fail if @key is not from 1 to one less than the group's order. */
bool p256_public(const uint8_t key[P256_NUMBER_SIZE], uint8_t point[P256_POINT_SIZE]);
bool p256_sign(const uint8_t key[P256_NUMBER_SIZE], const uint8_t *digest, size_t size,
	       p256_random_fn *random_bytes, uint8_t signature[2 * P256_NUMBER_SIZE]);

#endif
