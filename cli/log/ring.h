/* SPDX-License-Identifier: Apache-2.0 */
/* The log's blocks, in the monitor's file or in an export: see docs/log.md. */
#ifndef CITADEL_CLI_LOG_RING_H
#define CITADEL_CLI_LOG_RING_H

#include "cli/util/list.h"
#include "common/formats/block.h"

struct ring {
	/* -1 if there is no file, which is read as an empty one. */
	int fd;
	/* Where the first slot is. */
	off_t start;
	/* The monitor whose blocks count. */
	unsigned char link_key[KEY_SIZE];
	/* From ring_trace_former(): by slot, the blocks that its earlier keys signed; and those
	 * keys, in hex. */
	uint8_t (*former_hashes)[BLOCK_HASH_SIZE];
	struct list former_keys;
};

/* What is in the slot where a block should be. */
enum slot {
	SLOT_GOOD,
	/* Nothing whole, or the monitor's block of an earlier lap. */
	SLOT_MISSING,
	/* The monitor's block of a later lap. */
	SLOT_OVERWRITTEN,
	/* The monitor's block that belongs in another slot. */
	SLOT_MOVED,
	/* Something that the monitor did not sign. */
	SLOT_EDITED,
	SLOT_UNREADABLE,
};

/* Opens the monitor's file, in the place of any that is open. Returns 0, or -1 with errno set. */
int ring_open(struct ring *ring, const char *folder);

void ring_close(struct ring *ring);

/*
 * Has blocks from before a rotation count too, as far back as their hashes lead from the first
 * block that the present key signed. Their own signatures prove nothing: others may know those
 * keys.
 */
void ring_trace_former(struct ring *ring);

/* Looks twice before it finds fault, since the monitor may be writing. */
enum slot ring_read(const struct ring *ring, uint64_t number, struct block *block);

/* The highest number of any good block, or 0. */
uint64_t ring_highest(const struct ring *ring);

/*
 * Lists the good blocks that hold entries from before the ring that ends at `last`: the latest with
 * each origin, in the order of their origins. Returns how many.
 */
size_t ring_kept(const struct ring *ring, uint64_t last, uint64_t numbers[LOG_BLOCKS]);

/* How many slots the file has, whole or in part, up to the last that is in use. */
uint64_t ring_slots(const struct ring *ring);

/* "block 3" or "blocks 3 to 5". */
char *blocks_text(uint64_t first, uint64_t last);

#endif
