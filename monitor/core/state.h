/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The monitor's own tables: the owner, the bundle in force, and which files its paths stood for
 * when it was applied. As with any use of struct sql, check sql_succeeded() afterwards.
 */
#ifndef CITADEL_MONITOR_CORE_STATE_H
#define CITADEL_MONITOR_CORE_STATE_H

#include "common/formats/bundle.h"
#include "common/policy/policy.h"
#include "common/util/sql.h"
#include "monitor/core/link.h"

struct state {
	bool has_owner;
	uint8_t owner_key[crypto_sign_PUBLICKEYBYTES];
	/* Of the last order. */
	uint64_t order_serial;
	/* Of the bundle in force. Zeros if there is none. */
	uint64_t serial;
	uint64_t size;
	uint8_t hash[BUNDLE_HASH_SIZE];
	/* How often a file has ever been refreshed. */
	uint64_t refreshes;
};

/* What the kernel found for a struct policy_file. Empty where the kind has no use for it. */
struct identity {
	uint64_t inode;
	ProtobufCBinaryData handle;
	ProtobufCBinaryData digest;
};

/* The policy module's tables too. */
MUST_CHECK bool state_create_tables(sqlite3 *db, struct problem *problem);

struct state state_read(struct sql *sql);
/* Each act of the owner's changes it, and each refresh, and nothing else. Never 0. */
uint64_t state_digest(struct state state);
void state_set_owner(struct sql *sql, const uint8_t key[crypto_sign_PUBLICKEYBYTES],
		     uint64_t order_serial);

/*
 * Replaces the bundle in force. There is one of @identities for each of @files. All its paths are
 * unfinished until state_end_labelling().
 */
void state_set_bundle(struct sql *sql, ProtobufCBinaryData file, const struct bundle *bundle,
		      const struct policy_files *files, const struct identity *identities);

/* Leaves unfinished only those of the first @count files whose bit is set in @incomplete. */
void state_end_labelling(struct sql *sql, const uint8_t *incomplete, uint32_t count);

/* For the path at @index alone. */
void state_set_unfinished(struct sql *sql, uint32_t index, bool unfinished);
bool state_is_unfinished(struct sql *sql, uint32_t index);

/* As state_file_from(), for an unfinished path. *@interrupted if the labelling has not ended. */
Citadel__Instruction *state_unfinished_from(struct sql *sql, uint32_t from, bool *interrupted,
					    struct arena *arena);

/* Some of the bundle in force, from @offset on: at most 32,000 bytes, and none at its end. */
ProtobufCBinaryData state_read_piece(struct sql *sql, uint64_t offset, struct arena *arena);

/* Loads the bundle in force, if there is one, into @policy. */
MUST_CHECK bool state_load_policy(struct sql *sql, struct policy *policy, struct problem *problem);

void state_send_named_files(struct sql *sql, struct link *link);

/* The instruction for the first file whose index is at least @from, or NULL if there is none. */
Citadel__Instruction *state_file_from(struct sql *sql, uint32_t from, bool paths_only,
				      struct arena *arena);

#endif
