/* SPDX-License-Identifier: Apache-2.0 */
#pragma once
#include <endian.h>
#include <linux/types.h>
#include <sodium.h>

/* The kernel's nonce: four zero bytes, then the counter. */
#define NONCE(counter) ((const u8 *)(const u64[]){ 0, htole64(counter) } + 4)

static inline void chacha20poly1305_encrypt(u8 *to, const u8 *from, size_t size, const u8 *extra,
					    size_t extra_size, u64 counter, const u8 *key)
{
	crypto_aead_chacha20poly1305_ietf_encrypt(to, NULL, from, size, extra, extra_size, NULL,
						  NONCE(counter), key);
}

static inline bool chacha20poly1305_decrypt(u8 *to, const u8 *from, size_t size, const u8 *extra,
					    size_t extra_size, u64 counter, const u8 *key)
{
	return crypto_aead_chacha20poly1305_ietf_decrypt(to, NULL, NULL, from, size, extra,
							 extra_size, NONCE(counter), key) == 0;
}
