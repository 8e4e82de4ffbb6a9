// SPDX-License-Identifier: Apache-2.0
#include "cli/log/ring.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/util/memory.h"
#include "cli/util/text.h"

int ring_open(struct ring *ring, const char *folder)
{
	AUTO_FREE char *path = format("%s/" LOG_FILE, folder);

	cleanup_close(&ring->fd);
	ring->fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	return ring->fd < 0 ? -1 : 0;
}

void ring_close(struct ring *ring)
{
	cleanup_close(&ring->fd);
	free(ring->former_hashes);
	list_free(&ring->former_keys);
}

static bool has_hash(const struct block *block, const uint8_t wanted[BLOCK_HASH_SIZE])
{
	uint8_t hash[BLOCK_HASH_SIZE];

	block_hash(block, hash);
	return memcmp(hash, wanted, sizeof(hash)) == 0;
}

static bool is_genuine(const struct ring *ring, uint64_t number, const struct block *block)
{
	if (keys_signer_matches(block->signer, ring->link_key))
		return block_is_signed_by(block, block->signer);
	return ring->former_hashes && has_hash(block, ring->former_hashes[number % LOG_BLOCKS]);
}

static enum slot read_once(const struct ring *ring, uint64_t number, struct block *block)
{
	ssize_t size;
	uint64_t found;

	if (ring->fd < 0)
		return SLOT_MISSING;
	size = pread(ring->fd, block, BLOCK_SIZE, ring->start + block_offset(number));
	if (size < 0)
		return SLOT_UNREADABLE;
	if (size < BLOCK_SIZE || sodium_is_zero((const unsigned char *)block, BLOCK_SIZE))
		return SLOT_MISSING;
	if (!is_genuine(ring, number, block))
		return SLOT_EDITED;
	found = le64toh(block->number);
	if (block_offset(found) != block_offset(number))
		return SLOT_MOVED;
	if (found == number)
		return SLOT_GOOD;
	return found > number ? SLOT_OVERWRITTEN : SLOT_MISSING;
}

enum slot ring_read(const struct ring *ring, uint64_t number, struct block *block)
{
	enum slot slot = read_once(ring, number, block);

	return slot == SLOT_GOOD || slot == SLOT_OVERWRITTEN ? slot
							     : read_once(ring, number, block);
}

/* The monitor may have filled the file with zeros, to reserve its space. */
static bool is_padding(const struct ring *ring, uint64_t number)
{
	uint8_t start[offsetof(struct block, sealed)];
	ssize_t size = pread(ring->fd, start, sizeof(start), ring->start + block_offset(number));

	return size >= 0 && sodium_is_zero(start, (size_t)size);
}

uint64_t ring_slots(const struct ring *ring)
{
	struct stat file;
	uint64_t slots;

	if (ring->fd < 0 || fstat(ring->fd, &file) < 0 || file.st_size <= ring->start)
		return 0;
	slots = (uint64_t)(file.st_size - ring->start - 1) / BLOCK_SIZE + 1;
	if (slots > LOG_BLOCKS)
		slots = LOG_BLOCKS;
	while (slots && is_padding(ring, slots))
		slots--;
	return slots;
}

/* Checking a signer or a signature is slow, so it checks few. Returns false if there is none. */
static bool find_first_own(const struct ring *ring, struct block *first)
{
	uint64_t slots = ring_slots(ring), lowest = UINT64_MAX;
	uint8_t stranger[KEY_SIZE] = { 0 };
	struct block block;

	for (uint64_t slot = 1; slot <= slots; slot++) {
		if (pread(ring->fd, &block, offsetof(struct block, sealed),
			  ring->start + block_offset(slot)) != offsetof(struct block, sealed) ||
		    le64toh(block.number) >= lowest ||
		    memcmp(block.signer, stranger, KEY_SIZE) == 0)
			continue;
		if (!keys_signer_matches(block.signer, ring->link_key)) {
			memcpy(stranger, block.signer, KEY_SIZE);
		} else if (ring_read(ring, le64toh(block.number), &block) == SLOT_GOOD) {
			*first = block;
			lowest = le64toh(block.number);
		}
	}
	return lowest != UINT64_MAX;
}

static void note_signer(struct ring *ring, const uint8_t signer[KEY_SIZE])
{
	uint8_t link_key[KEY_SIZE];

	if (crypto_sign_ed25519_pk_to_curve25519(link_key, signer) == 0) {
		AUTO_FREE char *hex = key_text(link_key);

		list_add(&ring->former_keys, hex);
	}
}

void ring_trace_former(struct ring *ring)
{
	struct block later, block;

	if (!find_first_own(ring, &later))
		return;
	for (uint64_t number = le64toh(later.number) - 1; number; number--, later = block) {
		if (pread(ring->fd, &block, BLOCK_SIZE, ring->start + block_offset(number)) !=
			    BLOCK_SIZE ||
		    !has_hash(&block, later.previous))
			return;
		if (!ring->former_hashes)
			ring->former_hashes = must(calloc(LOG_BLOCKS, BLOCK_HASH_SIZE));
		memcpy(ring->former_hashes[number % LOG_BLOCKS], later.previous, BLOCK_HASH_SIZE);
		if (memcmp(block.signer, later.signer, KEY_SIZE) != 0)
			note_signer(ring, block.signer);
	}
}

static int highest_first(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left < right) - (left > right);
}

/* Signatures are slow, so it goes by what the slots claim and checks from the top down. */
uint64_t ring_highest(const struct ring *ring)
{
	AUTO_FREE uint64_t *claims = must(calloc(LOG_BLOCKS, sizeof(*claims)));
	uint64_t slots = ring_slots(ring);
	struct block block;

	for (uint64_t i = 0; i < slots; i++) {
		off_t at =
			ring->start + block_offset(i + 1) + (off_t)offsetof(struct block, number);
		uint64_t number;

		if (pread(ring->fd, &number, sizeof(number), at) == sizeof(number))
			claims[i] = le64toh(number);
	}
	qsort(claims, slots, sizeof(*claims), highest_first);
	for (uint64_t i = 0; i < slots && claims[i]; i++)
		if (ring_read(ring, claims[i], &block) == SLOT_GOOD)
			return claims[i];
	return 0;
}

struct copy {
	uint64_t origin, number;
};

static int by_origin_then_latest(const void *a, const void *b)
{
	const struct copy *left = a, *right = b;

	if (left->origin != right->origin)
		return left->origin < right->origin ? -1 : 1;
	return highest_first(&left->number, &right->number);
}

size_t ring_kept(const struct ring *ring, uint64_t last, uint64_t numbers[LOG_BLOCKS])
{
	AUTO_FREE struct copy *copies = must(calloc(LOG_BLOCKS, sizeof(*copies)));
	uint64_t first = ring_first(last), taken = 0;
	size_t found = 0, count = 0;
	struct block block;

	for (uint64_t number = first; first > 1 && number <= last; number++)
		if (pread(ring->fd, &block, BLOCK_SIZE, ring->start + block_offset(number)) ==
			    BLOCK_SIZE &&
		    block_origin(&block) < first)
			copies[found++] = (struct copy){ block_origin(&block), number };
	qsort(copies, found, sizeof(*copies), by_origin_then_latest);
	for (size_t i = 0; i < found; i++) {
		if (copies[i].origin == taken ||
		    ring_read(ring, copies[i].number, &block) != SLOT_GOOD)
			continue;
		taken = copies[i].origin;
		numbers[count++] = copies[i].number;
	}
	return count;
}

char *blocks_text(uint64_t first, uint64_t last)
{
	if (first == last)
		return format("block %" PRIu64, first);
	return format("blocks %" PRIu64 " to %" PRIu64, first, last);
}
