/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An SQLite database in memory whose `main` schema is kept, sealed, in the state folder. A
 * transaction is always open: change the database, then commit or roll back. Every table in `main`
 * needs a primary key, or its changes are not seen.
 */
#ifndef CITADEL_STORE_STORE_H
#define CITADEL_STORE_STORE_H

#include <sqlite3.h>

#include "monitor/store/journal.h"

/* Adds whichever tables the database lacks. Records hold rows, never the schema. */
typedef bool store_schema_fn(sqlite3 *db, struct problem *problem);

struct store {
	sqlite3 *db;
	store_schema_fn *create_tables;
	struct journal journal;
	struct sqlite3_session *session;
	/* SQLite's count of changed rows when the transaction began. */
	int64_t changes;
	/* The last write failed and has been logged. */
	bool failing;
};

/*
 * Only for the monitor that the kernel has accepted. Refuses a store that does not come from
 * @known, unless that is NULL. Call store_close() even if it fails.
 */
MUST_CHECK bool store_open(struct store *store, struct folder *folder,
			   store_schema_fn *create_tables, const struct mark *known,
			   struct problem *problem);
void store_close(struct store *store);

/* The store notices only changes to rows. This tells it that tables have been made. */
void store_note_new_tables(struct store *store);

/* Makes all changes durable, or else rolls them back. With none, this costs next to nothing. */
MUST_CHECK bool store_commit(struct store *store, struct problem *problem);
/* The same for the owner, who alone may use the space that is reserved. */
MUST_CHECK bool store_commit_owners(struct store *store, struct problem *problem);
void store_rollback(struct store *store);

/*
 * Moves the rows in memory into tables that are made anew. Whoever had the data key could have
 * rigged the old ones, or their pages, to change later by themselves.
 */
MUST_CHECK bool store_rebuild(struct store *store, struct problem *problem);
/* After journal_stage_keys(): commits under the new keys, or ends the process. */
void store_commit_rotation(struct store *store, const uint8_t owner_key[KEY_SIZE]);

/* Makes sure of that space. */
MUST_CHECK bool store_reserve(struct store *store, struct problem *problem);

/* Compacts the journal if that is due. Call it between transactions, when nobody is waiting. */
void store_tidy(struct store *store);

/* Rises by one with each commit that changes `main`. */
uint64_t store_version(const struct store *store);

#endif
