/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A submission's frozen copy: this header, the list, and then the files' bytes. The list is the
 * files' names, each with a NUL, and then a struct frozen_file for each. Numbers are little-endian.
 */
#ifndef CITADEL_COMMON_FORMATS_FROZEN_H
#define CITADEL_COMMON_FORMATS_FROZEN_H

#include <sodium.h>
#include <stdint.h>

#define FROZEN_MAGIC "CITADELF"
#define FROZEN_FORMAT 1
#define SUBMISSION_ID_SIZE 16

struct frozen_header {
	char magic[8];
	uint32_t format;
	uint32_t count;
	uint64_t names_size;
	uint8_t list_sha256[crypto_hash_sha256_BYTES];
};

struct frozen_file {
	uint64_t size;
	uint8_t sha256[crypto_hash_sha256_BYTES];
};

#endif
