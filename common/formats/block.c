// SPDX-License-Identifier: Apache-2.0
#include "common/formats/block.h"

#include <endian.h>
#include <stddef.h>
#include <string.h>

#define MAGIC "CITADELL"
#define CONTEXT "citadel block 1"

_Static_assert(sizeof(struct block) == BLOCK_SIZE, "it must have no padding");

/* What is signed. */
struct digest {
	uint8_t context[sizeof(CONTEXT) - 1];
	uint8_t hash[BLOCK_HASH_SIZE];
};

static bool is_of_first_format(const struct block *block)
{
	return le32toh(block->format) == BLOCK_FIRST_FORMAT;
}

uint64_t block_origin(const struct block *block)
{
	return le64toh(is_of_first_format(block) ? block->number : block->origin);
}

void block_hash(const struct block *block, uint8_t hash[BLOCK_HASH_SIZE])
{
	crypto_generichash(hash, BLOCK_HASH_SIZE, (const uint8_t *)block,
			   offsetof(struct block, signature), NULL, 0);
}

bool block_set_reader(struct block_reader *reader, const uint8_t owner_key[KEY_SIZE])
{
	memcpy(reader->owner_key, owner_key, KEY_SIZE);
	return crypto_sign_ed25519_pk_to_curve25519(reader->box_key, owner_key) == 0;
}

bool block_fill(struct block *block, const Citadel__LogEntries *entries,
		const struct block_reader *reader)
{
	uint8_t padded[BLOCK_ROOM];
	size_t size;

	*block = (struct block){ .magic = MAGIC, .format = htole32(BLOCK_FORMAT) };
	memcpy(block->owner_key, reader->owner_key, KEY_SIZE);
	if (citadel__log_entries__get_packed_size(entries) >= sizeof(padded))
		return false;
	size = citadel__log_entries__pack(entries, padded);
	/* Padding is a mark and then zeros. Asked for those too, sodium_pad() visits every byte. */
	memset(padded + size, 0, sizeof(padded) - size);
	return sodium_pad(&size, padded, size, 1, sizeof(padded)) == 0 &&
	       crypto_box_seal(block->sealed, padded, sizeof(padded), reader->box_key) == 0;
}

void block_sign(struct block *block, const struct derived_keys *keys, uint8_t hash[BLOCK_HASH_SIZE])
{
	struct digest digest = { .context = CONTEXT };

	memcpy(block->signer, keys->signing_public, KEY_SIZE);
	block_hash(block, digest.hash);
	crypto_sign_detached(block->signature, NULL, (const uint8_t *)&digest, sizeof(digest),
			     keys->signing_secret);
	memcpy(hash, digest.hash, BLOCK_HASH_SIZE);
}

bool block_is_signed_by(const struct block *block, const uint8_t signer[KEY_SIZE])
{
	struct digest digest = { .context = CONTEXT };

	if (memcmp(block->magic, MAGIC, sizeof(block->magic)) != 0 ||
	    (le32toh(block->format) != BLOCK_FORMAT && !is_of_first_format(block)))
		return false;
	block_hash(block, digest.hash);
	return crypto_sign_verify_detached(block->signature, (const uint8_t *)&digest,
					   sizeof(digest), signer) == 0;
}

Citadel__LogEntries *block_open(const struct block *block,
				const uint8_t secret_key[crypto_sign_SECRETKEYBYTES],
				struct arena *arena)
{
	const uint8_t *sealed = (const uint8_t *)block + offsetof(struct block, sealed);
	size_t room = is_of_first_format(block) ? BLOCK_FIRST_ROOM : BLOCK_ROOM;
	uint8_t padded[BLOCK_FIRST_ROOM];
	ProtobufCBinaryData packed = { .data = padded };
	uint8_t public_key[KEY_SIZE];
	uint8_t box_key[KEY_SIZE];
	bool opened = crypto_sign_ed25519_sk_to_curve25519(box_key, secret_key) == 0 &&
		      crypto_scalarmult_base(public_key, box_key) == 0 &&
		      crypto_box_seal_open(padded, sealed, room + crypto_box_SEALBYTES, public_key,
					   box_key) == 0 &&
		      sodium_unpad(&packed.len, padded, room, room) == 0;

	sodium_memzero(box_key, sizeof(box_key));
	return opened ? arena_unpack(arena, &citadel__log_entries__descriptor, packed) : NULL;
}
