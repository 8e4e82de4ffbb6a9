// SPDX-License-Identifier: Apache-2.0
/*
 * Linked into the monitor for bench_memory.py. As it starts, it runs the SQL in FILL_STORE on its
 * database and takes a snapshot, which is far quicker than millions of requests.
 */
#define SQLITE_ENABLE_SESSION
#include <stdlib.h>

#include "monitor/host/diagnostics.h"
#include "monitor/store/store.h"

__typeof__(store_note_new_tables) __real_store_note_new_tables, __wrap_store_note_new_tables;

void __wrap_store_note_new_tables(struct store *store)
{
	sqlite3session_enable(store->session, 0);
	if (sqlite3_exec(store->db, getenv("FILL_STORE"), NULL, NULL, NULL) != SQLITE_OK)
		DIE("cannot fill the store: %s", sqlite3_errmsg(store->db));
	sqlite3session_enable(store->session, 1);
	journal_want_snapshot(&store->journal);
	__real_store_note_new_tables(store);
}
