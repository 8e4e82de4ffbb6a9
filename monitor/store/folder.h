/* SPDX-License-Identifier: Apache-2.0 */
/* The state folder: its files, its keys and its making: see docs/internals/storage.md. */
#ifndef CITADEL_STORE_FOLDER_H
#define CITADEL_STORE_FOLDER_H

#include "common/formats/keys.h"
#include "monitor/crypto/rotation.h"
#include "monitor/store/box.h"

/* Add 0 or 1 to FILE_HEAD and FILE_SNAPSHOT. */
enum {
	FILE_HEAD = 0,
	FILE_SNAPSHOT = 2,
	FILE_JOURNAL = 4,
	FILE_COUNT,
};

struct folder {
	const char *path;
	Citadel__Host host;
	/* The owner who last handed the data key over. The store names the present one. */
	uint8_t first_owner[KEY_SIZE];
	/* The data key is only for a store that is bound to a TPM, until the owner says otherwise.
	 */
	bool needs_tpm;
	/* The heads are under the key in the file KEY_NEXT, which has yet to take the other's
	 * place. */
	bool has_moved_on;
	/* -1 for a file that is not open, or not there. */
	int files[FILE_COUNT];
};

/* What a store keeps of the data keys that it had before. All zeros if it had none. */
struct lineage {
	/* The last block of the log that a former key signed. */
	struct mark last_block;
	/* The very first link key, by which the TPM goes on knowing the store. */
	uint8_t first_key[KEY_SIZE];
	struct wrapped_former former;
};

static inline bool is_rotated(const struct lineage *lineage)
{
	return lineage->last_block.version;
}

/* Vouches for how far the store has got, so that a lost end is not taken for a torn one. */
struct head {
	struct mark latest;
	/* Where the journal starts. At version 0 the database is empty and no file holds it. */
	struct mark base;
	/* Which snapshot holds @base. */
	uint32_t snapshot;
	/* 1 while the monitor has not got one block into the log, which so has no sign of it. */
	uint32_t unlogged;
	/* The log had got at least this far. */
	struct mark log;
	/* The data key, sealed to this owner. It is the clear part of the box, and ends it. */
	uint8_t owner_key[KEY_SIZE];
	struct sealed_keys wrapped;
	/* Of the box, less BOX_FORMAT_ROTATED. */
	uint32_t format;
	struct lineage lineage;
};

struct heads {
	/* The newer of those that open, and which file holds it. */
	struct head newest;
	int newest_index;
	/* Does the other one open too? */
	bool both;
};

/*
 * Looks at the folder, with the files open for reading only: another monitor may be using them.
 * If @stage is RUNNING, the keys are in the vault. Otherwise they must come by
 * folder_accept_keys(), and @problem says why. Without @may_create, a folder with no store is a
 * failure. Call folder_close() whether or not it succeeds.
 */
MUST_CHECK bool folder_open(struct folder *folder, const char *path, Citadel__Host host,
			    bool may_create, Citadel__Stage *stage, struct problem *problem);

/* Makes a NEW store with @keys, or keeps them if they open a LOCKED one. Either is durable. */
MUST_CHECK bool folder_accept_keys(struct folder *folder, Citadel__Stage stage,
				   const struct keys *keys, struct problem *problem);

/* Makes @keys durable beside the present ones. The first head under them then moves the store on.
 */
MUST_CHECK bool folder_stage_keys(struct folder *folder, const struct keys *keys,
				  struct problem *problem);

/* Leaves only the key that the heads are under. Both heads must be on the disk. */
MUST_CHECK bool folder_settle_keys(struct folder *folder, struct problem *problem);

/* Returns how many of the heads hold something that may be the data key, sealed to an owner. */
size_t folder_read_wrapped(const struct folder *folder, struct sealed_keys wrapped[2]);

/* Opens the files afresh, for writing, making any that are missing. */
MUST_CHECK bool folder_take(struct folder *folder, struct problem *problem);

void folder_close(struct folder *folder);

/* Fails unless one of them opens. */
MUST_CHECK bool folder_read_heads(const struct folder *folder, struct heads *heads,
				  struct problem *problem);
MUST_CHECK bool folder_write_head(const struct folder *folder, int index, const struct head *head,
				  struct problem *problem);

const char *folder_file_name(int file);

/* These fill in @problem, naming @file, and return false. The first reads errno. */
bool folder_failed(const struct folder *folder, int file, const char *verb,
		   struct problem *problem);
bool folder_damaged(const struct folder *folder, int file, const char *how,
		    struct problem *problem);

#endif
