/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A durable sequence of records, and snapshots that stand for its start. It does not look inside
 * either. docs/internals/storage.md gives the order of writes, and what damage leads to.
 */
#ifndef CITADEL_STORE_JOURNAL_H
#define CITADEL_STORE_JOURNAL_H

#include "monitor/store/folder.h"

struct journal {
	struct folder *folder;
	struct head head;
	/* The head file to write next: never the only good one. */
	int next_head;
	/* Where the last record ends. */
	off_t size;
	off_t compact_at;
	/* Of the heads, from the next snapshot on. */
	uint32_t format;
	/* Both head files name the same snapshot, and only padding lies beyond @size. */
	bool settled;
};

struct journal_reader {
	void *context;
	/* Unless NULL, a state that the store has been in, and so must be in or come from. */
	const struct mark *known;
	/* Called once, first. The snapshot of a store that has never had one is no bytes. */
	bool (*snapshot)(void *context, ProtobufCBinaryData bytes, struct problem *problem);
	bool (*record)(void *context, ProtobufCBinaryData bytes, struct problem *problem);
};

/* Takes @folder for writing, plays all that it holds to @reader, and then repairs what it can. */
MUST_CHECK bool journal_open(struct journal *journal, struct folder *folder,
			     const struct journal_reader *reader, struct problem *problem);

/* On success @record is durable. On failure no later start will find it. */
MUST_CHECK bool journal_append(struct journal *journal, ProtobufCBinaryData record,
			       struct problem *problem);

/* Has the heads hold the data key sealed to this owner, and to no earlier one. */
void journal_set_owner(struct journal *journal, const uint8_t owner_key[KEY_SIZE]);

/* Makes the journal count as long, until it has been compacted. */
void journal_want_snapshot(struct journal *journal);

/* A new format makes a snapshot due, so that no record from before it is left to play. */
void journal_set_format(struct journal *journal, uint32_t format);

/* Writes the heads now. Otherwise @head.log goes along with the next record. */
void journal_save_heads(struct journal *journal);

/* Makes sure of the disk space that is kept for the owner, with a database of this size. */
MUST_CHECK bool journal_reserve(struct journal *journal, size_t snapshot_size,
				struct problem *problem);

bool journal_is_long(const struct journal *journal);

/* Replaces every record so far with @snapshot. Nothing is lost if it fails. */
MUST_CHECK bool journal_compact(struct journal *journal, ProtobufCBinaryData snapshot,
				struct problem *problem);

/* The first step of a rotation, which leaves the store under its present keys. */
MUST_CHECK bool journal_stage_keys(struct journal *journal, const struct keys *keys,
				   struct problem *problem);

/*
 * The second: switches the vault to those keys, and makes @snapshot the next version under them. On
 * failure only a new start can tell which keys the store is under.
 */
MUST_CHECK bool journal_rekey(struct journal *journal, ProtobufCBinaryData snapshot,
			      const uint8_t owner_key[KEY_SIZE], struct problem *problem);

/* Notes how much of the log is on the disk, for the next time that the heads are saved. */
void journal_note_log(struct journal *journal, struct mark written);

#endif
