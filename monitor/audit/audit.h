/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The audit log: gathers events into blocks, and has each sealed, signed and written. Only the
 * functions that say so wait for the disk. What finds no room is counted, and the count is logged.
 * @now is in seconds.
 */
#ifndef CITADEL_AUDIT_AUDIT_H
#define CITADEL_AUDIT_AUDIT_H

#include "monitor/audit/page.h"
#include "monitor/audit/writer.h"

/* The most events that may be added on the strength of earlier calls of audit_has_room(). */
#define AUDIT_MAX_PROMISED 64

struct audit {
	/* The last monitor ended without closing the log. */
	bool was_cut_off;
	struct writer writer;
	struct block_reader reader;
	struct keep keep;
	/* The number of the last block. */
	uint64_t last;
	/* The block that is being filled. */
	struct page page;
	/*
	 * Publications cannot wait for a block to fill. So each block of them repeats the entries
	 * of the one before, until it is full, and only the last of such a series is kept.
	 */
	struct page publications;
	uint64_t dropped;
	uint64_t sealed_at;
	/* A block that a wait gave up on. Nobody else waits until the disk has it. */
	uint64_t overdue;
};

/* What the store knows at a start. */
struct audit_start {
	const char *folder;
	const uint8_t *owner_key;
	/* The log had got at least this far. */
	struct mark known;
	/* The last block that a former key signed, or zeros. */
	struct mark former;
	/* As for audit_record_act(). */
	uint64_t state;
	/* The last monitor could not log even that it had started. */
	bool unlogged;
};

/* Goes on from the last block in the folder, or from the known one if the file has lost its end. */
void audit_open(struct audit *audit, const struct audit_start *start, uint64_t now);
/* Waits for the disk, and returns the last block that reached it. */
struct mark audit_close(struct audit *audit, uint64_t now);

/* Blocks are sealed to @owner_key from now on, beginning with the one that is being filled. */
void audit_set_owner(struct audit *audit, const uint8_t owner_key[KEY_SIZE]);

/* The vault has new keys, and has signed no block since the disk took @former. */
void audit_note_rotation(struct audit *audit, struct mark former);

/* Counts @count events as dropped. */
void audit_drop(struct audit *audit, uint64_t count);

/* Is @holder within its share of the writer's queue? Ask before working an event out. */
bool audit_has_room(struct audit *audit, struct holder holder);

/* As audit_has_room(), and is the disk taking blocks? For what must not go unlogged. */
MUST_CHECK bool audit_can_record(struct audit *audit, struct holder holder,
				 struct problem *problem);

/* The same, for a record that audit_sync() is to wait for. */
MUST_CHECK bool audit_can_sync(struct audit *audit, struct holder holder, struct problem *problem);

/* For what any process can cause. May cut @event down. Returns false if it was dropped. */
bool audit_add(struct audit *audit, struct holder holder, Citadel__LogEvent *event, uint64_t time,
	       uint64_t count);

/* Seals all that has been added, and waits a few seconds at most until the disk has it. */
MUST_CHECK bool audit_sync(struct audit *audit, uint64_t now, struct problem *problem);

/* For what only the owner or the host can cause. Room is kept for it, and it is sealed at once. */
void audit_announce(struct audit *audit, Citadel__LogKind kind, uint64_t now, const char *format,
		    ...) __attribute__((format(printf, 4, 5)));

/*
 * Waits until the disk has the record of an act of the owner's, which leads to the state whose
 * digest is @state. If it succeeds and the act then fails, call audit_retract() at once.
 */
MUST_CHECK bool audit_record_act(struct audit *audit, Citadel__LogKind kind, const char *text,
				 uint64_t state, uint64_t now, struct problem *problem);
void audit_retract(struct audit *audit, const char *cause, uint64_t now);

/* Root has a copy of the log up to block @number, so the publications in it need not be kept. */
void audit_note_export(struct audit *audit, uint64_t number, uint64_t now);

/* Fails if something is wrong that root should put right. */
MUST_CHECK bool audit_check(struct audit *audit, struct problem *problem);

/* Seals the block if there is something in it and room for it. */
void audit_flush(struct audit *audit, uint64_t now);
/* The same, unless one was sealed in this second or the disk is behind. */
void audit_tick(struct audit *audit, uint64_t now);

#endif
