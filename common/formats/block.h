/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The audit log's file is a ring of blocks of one size: see docs/log.md. They are numbered from 1,
 * each names the hash of the one before, and the monitor signs each.
 */
#ifndef CITADEL_COMMON_FORMATS_BLOCK_H
#define CITADEL_COMMON_FORMATS_BLOCK_H

#include <sys/types.h>

#include "common/formats/keys.h"
#include "common/util/arena.h"
#include "log.pb-c.h"

#define LOG_FILE "log"
#define LOG_BLOCKS 8192
#define BLOCK_SIZE 8192
#define BLOCK_FORMAT 2
/* Still read. Its sealed entries reach up to the signature. */
#define BLOCK_FIRST_FORMAT 1
#define BLOCK_HASH_SIZE 32
#define BLOCK_MAX_HOLDERS 96
#define BLOCK_CLAIMS_SIZE (48 + 5 * BLOCK_MAX_HOLDERS)
/* For a packed LogEntries, and at least one byte of padding. */
#define BLOCK_FIRST_ROOM (BLOCK_SIZE - 120 - crypto_box_SEALBYTES - crypto_sign_BYTES)
#define BLOCK_ROOM (BLOCK_FIRST_ROOM - 32 - BLOCK_CLAIMS_SIZE)

/* The monitor stopped in good order after this block. */
#define BLOCK_FINAL 1U
/* Its entries are those of an earlier block, which the ring was about to overwrite. */
#define BLOCK_CARRIED 2U
/* One of its entries says that events were lost. */
#define BLOCK_LOSS 4U

/* Stored as it lies. Numbers are little-endian. */
struct block {
	uint8_t magic[8];
	uint32_t format;
	uint32_t flags;
	uint64_t number;
	/* Zeros in the first. */
	uint8_t previous[BLOCK_HASH_SIZE];
	/* Ed25519 keys: the monitor's, and that of the owner whom it is sealed to. */
	uint8_t signer[KEY_SIZE];
	uint8_t owner_key[KEY_SIZE];
	uint8_t sealed[BLOCK_ROOM + crypto_box_SEALBYTES];
	/* The block that first held its first entry. Use block_origin(). */
	uint64_t origin;
	/* Whose the entries are, for the monitor alone: see monitor/audit/keep.c. */
	uint8_t nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES];
	uint8_t claims[BLOCK_CLAIMS_SIZE];
	/* Over the 15 bytes "citadel block 1" and the block's hash. */
	uint8_t signature[crypto_sign_BYTES];
};

static inline off_t block_offset(uint64_t number)
{
	return (off_t)((number - 1) % LOG_BLOCKS) * BLOCK_SIZE;
}

/* The oldest block that a ring ending at @last has room for. */
static inline uint64_t ring_first(uint64_t last)
{
	return last > LOG_BLOCKS ? last - LOG_BLOCKS + 1 : 1;
}

uint64_t block_origin(const struct block *block);

/* BLAKE2b of all but the signature. */
void block_hash(const struct block *block, uint8_t hash[BLOCK_HASH_SIZE]);

/* The owner's Ed25519 key, and its X25519 form, which takes long to work out. */
struct block_reader {
	uint8_t owner_key[KEY_SIZE];
	uint8_t box_key[KEY_SIZE];
};

MUST_CHECK bool block_set_reader(struct block_reader *reader, const uint8_t owner_key[KEY_SIZE]);

/* Starts @block afresh, with @entries sealed to @reader. Fails if they do not fit. */
MUST_CHECK bool block_fill(struct block *block, const Citadel__LogEntries *entries,
			   const struct block_reader *reader);

/* Signs a block that has its flags, number and previous hash, and gives its own @hash. */
void block_sign(struct block *block, const struct derived_keys *keys,
		uint8_t hash[BLOCK_HASH_SIZE]);

/* Is it in a known format, and signed by the Ed25519 key @signer? */
bool block_is_signed_by(const struct block *block, const uint8_t signer[KEY_SIZE]);

/* Its entries, given the owner's secret Ed25519 key; or NULL if it does not open. */
MUST_CHECK Citadel__LogEntries *block_open(const struct block *block,
					   const uint8_t secret_key[crypto_sign_SECRETKEYBYTES],
					   struct arena *arena);

#endif
