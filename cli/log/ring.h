/* SPDX-License-Identifier: Apache-2.0 */
/* The log's blocks, in the monitor's file or in an export: see docs/log.md. */
#ifndef CITADEL_CLI_LOG_RING_H
#define CITADEL_CLI_LOG_RING_H

#include "cli/base.h"
#include "monitor/formats/block.h"

struct ring {
	/* -1 if there is no file, which is read as an empty one. */
	int fd;
	/* Where the first slot is. */
	off_t start;
	/* The monitor whose blocks count. */
	unsigned char link_key[KEY_SIZE];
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

/* Looks twice before it finds fault, since the monitor may be writing. */
enum slot ring_read(const struct ring *ring, uint64_t number, struct block *block);

/* The highest number of any good block, or 0. */
uint64_t ring_highest(const struct ring *ring);

/* How many slots the file has, whole or in part. */
uint64_t ring_slots(const struct ring *ring);

/* The oldest block that a ring ending at `last` has room for. */
static inline uint64_t ring_first(uint64_t last)
{
	return last > LOG_BLOCKS ? last - LOG_BLOCKS + 1 : 1;
}

/* "block 3" or "blocks 3 to 5". */
char *blocks_text(uint64_t first, uint64_t last);

#endif
