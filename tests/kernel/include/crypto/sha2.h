/* SPDX-License-Identifier: Apache-2.0 */
#pragma once
#include <sodium.h>

#define SHA256_BLOCK_SIZE 64
#define SHA256_DIGEST_SIZE 32

#define sha256_state crypto_hash_sha256_state
#define sha256_init crypto_hash_sha256_init
#define sha256_update crypto_hash_sha256_update
#define sha256_final crypto_hash_sha256_final
