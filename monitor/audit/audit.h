/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The audit log: gathers events into blocks, and has each sealed, signed and written. Nothing here
 * waits for the disk. What finds no room is counted, and the count is logged. @now is in seconds.
 */
#ifndef CITADEL_AUDIT_AUDIT_H
#define CITADEL_AUDIT_AUDIT_H

#include "monitor/audit/writer.h"

#define LOG_KIND(name) CITADEL__LOG_KIND__LOG_KIND_##name

/* In one block. */
#define AUDIT_MAX_ENTRIES (BLOCK_ROOM / 32)
#define AUDIT_SLOTS 512

struct audit {
	struct writer writer;
	struct block_reader reader;
	/* The block that is being filled. Its entries point into @bytes. */
	Citadel__LogEntry entries[AUDIT_MAX_ENTRIES];
	size_t count;
	/* A hash table of their numbers, from 1, for finding repeats. */
	uint8_t slots[AUDIT_SLOTS];
	uint8_t bytes[BLOCK_ROOM];
	size_t used;
	/* At least what the entries take when they are packed. */
	size_t packed_size;
	uint64_t dropped;
	uint64_t sealed_at;
};

/* Goes on from the last block in @folder, or from @known if the file has lost its end. */
void audit_open(struct audit *audit, const char *folder, const uint8_t owner_key[KEY_SIZE],
		struct mark known, uint64_t now);
/* Waits for the disk, and returns the last block that reached it. */
struct mark audit_close(struct audit *audit, uint64_t now);

/* Blocks are sealed to @owner_key from now on, beginning with the one that is being filled. */
void audit_set_owner(struct audit *audit, const uint8_t owner_key[KEY_SIZE]);

/* Counts @count events as dropped. */
void audit_drop(struct audit *audit, uint64_t count);

/* If not, counts @count events as dropped. Ask before working one out. */
bool audit_has_room(struct audit *audit, uint64_t count);

/* For what any process can cause. May cut @event down. */
void audit_add(struct audit *audit, Citadel__LogEvent *event, uint64_t time, uint64_t count);

/* For what only the owner or the host can cause. Room is kept for it, and it is sealed at once. */
void audit_announce(struct audit *audit, Citadel__LogKind kind, uint64_t now, const char *format,
		    ...) __attribute__((format(printf, 4, 5)));

/* Seals the block if there is something in it and room for it. */
void audit_flush(struct audit *audit, uint64_t now);
/* The same, unless one was sealed in this second. */
void audit_tick(struct audit *audit, uint64_t now);

#endif
