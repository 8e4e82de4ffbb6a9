// SPDX-License-Identifier: Apache-2.0
#include "cli/log/ring.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/util/memory.h"

int ring_open(struct ring *ring, const char *folder)
{
	AUTO_FREE char *path = format("%s/" LOG_FILE, folder);

	cleanup_close(&ring->fd);
	ring->fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	return ring->fd < 0 ? -1 : 0;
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
	if (!keys_signer_matches(block->signer, ring->link_key) ||
	    !block_is_signed_by(block, block->signer))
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
