// SPDX-License-Identifier: Apache-2.0
#define SQLITE_ENABLE_SESSION
#define SQLITE_ENABLE_PREUPDATE_HOOK
#include "monitor/store/store.h"

#include "common/util/sql.h"
#include "monitor/host/diagnostics.h"
#include "monitor/store/rows.h"

/* Nothing may spill to a file, and a snapshot should not carry free pages. */
static const char settings[] = "PRAGMA temp_store = MEMORY; PRAGMA auto_vacuum = FULL;";

static bool check(int result, const char *doing, struct problem *problem)
{
	return result == SQLITE_OK ||
	       FAIL(problem, FAILED, "cannot %s: %s", doing, sqlite3_errstr(result));
}

/* For steps after which memory and disk might disagree. A restart puts that right. */
static void insist(int result, const char *doing)
{
	struct problem problem;

	if (!check(result, doing, &problem))
		DIE("%s", problem.cause);
}

static int run(struct store *store, const char *sql)
{
	return sqlite3_exec(store->db, sql, NULL, NULL, NULL);
}

static int open_in_memory(sqlite3 **db)
{
	return sqlite3_open_v2(":memory:", db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
}

static int copy_pages(sqlite3 *to, sqlite3 *from)
{
	sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");
	int result = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(to);

	sqlite3_backup_finish(backup);
	return result == SQLITE_DONE ? SQLITE_OK : result;
}

/* A deserialized database would keep each page twice, so the image is only copied from. */
static int copy_image(sqlite3 *db, ProtobufCBinaryData image)
{
	sqlite3 *source;
	int result = open_in_memory(&source);

	if (result == SQLITE_OK)
		result = sqlite3_deserialize(source, "main", image.data, (int64_t)image.len,
					     (int64_t)image.len, SQLITE_DESERIALIZE_READONLY);
	if (result == SQLITE_OK)
		result = copy_pages(db, source);
	sqlite3_close(source);
	return result;
}

static bool load_snapshot(void *context, ProtobufCBinaryData image, struct problem *problem)
{
	struct store *store = context;

	return (!image.len || check(copy_image(store->db, image), "load the snapshot", problem)) &&
	       store->create_tables(store->db, problem);
}

static int on_conflict(void *context, int conflict, sqlite3_changeset_iter *change)
{
	(void)context;
	(void)conflict;
	(void)change;
	return SQLITE_CHANGESET_ABORT;
}

static bool load_record(void *context, ProtobufCBinaryData record, struct problem *problem)
{
	struct store *store = context;

	return check(sqlite3changeset_apply(store->db, (int)record.len, record.data, NULL,
					    on_conflict, NULL),
		     "play the journal", problem);
}

static void begin(struct store *store)
{
	if (store->session)
		sqlite3session_delete(store->session);
	store->session = NULL;
	insist(sqlite3session_create(store->db, "main", &store->session), "watch the database");
	insist(sqlite3session_attach(store->session, NULL), "watch the database");
	insist(run(store, "BEGIN"), "begin a transaction");
	store->changes = sqlite3_total_changes64(store->db);
}

/*
 * The monitor uses no trigger, view or extension, so any in a snapshot is the work of someone who
 * had the data key.
 */
static int allow_only_tables(sqlite3 *db)
{
	int result = sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);

	if (result == SQLITE_OK)
		result = sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	return result == SQLITE_OK ? sql_drop_extensions(db, NULL) : result;
}

bool store_open(struct store *store, struct folder *folder, store_schema_fn *create_tables,
		const struct mark *known, struct problem *problem)
{
	const struct journal_reader reader = { store, known, load_snapshot, load_record };

	*store = (struct store){ .create_tables = create_tables };
	if (!check(open_in_memory(&store->db), "open a database", problem) ||
	    !check(run(store, settings), "set up the database", problem) ||
	    !check(allow_only_tables(store->db), "set up the database", problem) ||
	    !journal_open(&store->journal, folder, &reader, problem))
		return false;
	begin(store);
	return true;
}

void store_close(struct store *store)
{
	if (store->session)
		sqlite3session_delete(store->session);
	sqlite3_close(store->db);
	*store = (struct store){ 0 };
}

void store_note_new_tables(struct store *store)
{
	store->changes = -1;
}

/* After some errors SQLite rolls back by itself, and then no transaction is open. */
static bool is_untouched(const struct store *store)
{
	return sqlite3_total_changes64(store->db) == store->changes &&
	       !sqlite3_get_autocommit(store->db);
}

/* Logs only the first of a run of failures, since clients can cause any number. */
static bool note(struct store *store, bool ok, const struct problem *problem)
{
	if (!ok && !store->failing)
		say("%s", problem->cause);
	store->failing = !ok;
	return ok;
}

bool store_reserve(struct store *store, struct problem *problem)
{
	sqlite3_int64 size = -1;

	/* Asked not to copy, it gives only the size. */
	sqlite3_serialize(store->db, "main", &size, SQLITE_SERIALIZE_NOCOPY);
	return check(size < 0 ? SQLITE_NOMEM : SQLITE_OK, "measure the database", problem) &&
	       journal_reserve(&store->journal, (size_t)size, problem);
}

static bool append_changes(struct store *store, bool owners, struct problem *problem)
{
	void *patch = NULL;
	int size = 0;
	bool ok = check(sqlite3session_patchset(store->session, &size, &patch),
			"gather the changes", problem);

	if (ok && size)
		ok = (owners || store_reserve(store, problem)) &&
		     journal_append(&store->journal, (ProtobufCBinaryData){ (size_t)size, patch },
				    problem);
	sqlite3_free(patch);
	return note(store, ok, problem);
}

static bool commit(struct store *store, bool owners, struct problem *problem)
{
	struct problem trouble;

	if (is_untouched(store))
		return true;
	if (!append_changes(store, owners, problem)) {
		store_rollback(store);
		return FAIL(problem, FAILED, "%.700s; nothing was changed", problem->cause);
	}
	insist(run(store, "COMMIT"), "commit");
	begin(store);
	/* If the reserve cannot grow with the database, `status` says so. */
	if (owners)
		note(store, store_reserve(store, &trouble), &trouble);
	return true;
}

bool store_commit(struct store *store, struct problem *problem)
{
	return commit(store, false, problem);
}

bool store_commit_owners(struct store *store, struct problem *problem)
{
	return commit(store, true, problem);
}

static bool copy_afresh(struct store *store, sqlite3 **fresh, struct problem *problem)
{
	return check(open_in_memory(fresh), "open a database", problem) &&
	       check(sqlite3_exec(*fresh, settings, NULL, NULL, NULL), "set up the database",
		     problem) &&
	       store->create_tables(*fresh, problem) &&
	       check(rows_copy(*fresh, store->db), "copy the store's rows", problem);
}

bool store_rebuild(struct store *store, struct problem *problem)
{
	sqlite3 *fresh = NULL;
	bool ok = store_commit_owners(store, problem) && copy_afresh(store, &fresh, problem);

	if (ok) {
		insist(run(store, "COMMIT"), "commit");
		ok = check(copy_pages(store->db, fresh), "rebuild the database", problem);
		begin(store);
	}
	sqlite3_close(fresh);
	return ok;
}

void store_commit_rotation(struct store *store, const uint8_t owner_key[KEY_SIZE])
{
	struct problem problem;
	sqlite3_int64 size = 0;
	uint8_t *image;

	insist(run(store, "COMMIT"), "commit");
	image = sqlite3_serialize(store->db, "main", &size, 0);
	insist(image ? SQLITE_OK : SQLITE_NOMEM, "take a snapshot");
	if (!journal_rekey(&store->journal, (ProtobufCBinaryData){ (size_t)size, image }, owner_key,
			   &problem))
		DIE("%s; the next start will find the store whole, under one data key or the other",
		    problem.cause);
	sqlite3_free(image);
	begin(store);
}

void store_rollback(struct store *store)
{
	if (is_untouched(store))
		return;
	if (!sqlite3_get_autocommit(store->db))
		insist(run(store, "ROLLBACK"), "roll back");
	begin(store);
}

void store_tidy(struct store *store)
{
	struct problem problem;
	sqlite3_int64 size = 0;
	uint8_t *image;
	bool ok;

	if (!journal_is_long(&store->journal))
		return;
	image = sqlite3_serialize(store->db, "main", &size, 0);
	ok = check(image ? SQLITE_OK : SQLITE_NOMEM, "take a snapshot", &problem) &&
	     journal_compact(&store->journal, (ProtobufCBinaryData){ (size_t)size, image },
			     &problem);
	note(store, ok, &problem);
	sqlite3_free(image);
}

uint64_t store_version(const struct store *store)
{
	return store->journal.head.latest.version;
}
