// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/state.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

/* The bundle is kept in pieces that each fit a Result, so a download reads each byte once. */
#define PIECE_SIZE 32000

/*
 * These are part of the store's format: see docs/internals/storage.md.
 * The column `anchor` holds a named file's id.
 */
static const char tables[] =
	"CREATE TABLE IF NOT EXISTS owner (id INTEGER PRIMARY KEY, key BLOB NOT NULL,"
	" serial INTEGER NOT NULL);"
	"CREATE TABLE IF NOT EXISTS bundle (id INTEGER PRIMARY KEY, serial INTEGER NOT NULL,"
	" size INTEGER NOT NULL, hash BLOB NOT NULL);"
	"CREATE TABLE IF NOT EXISTS pieces (start INTEGER PRIMARY KEY, data BLOB NOT NULL);"
	"CREATE TABLE IF NOT EXISTS files (position INTEGER PRIMARY KEY, kind INTEGER NOT NULL,"
	" path TEXT NOT NULL, anchor INTEGER NOT NULL, inode INTEGER NOT NULL,"
	" handle BLOB NOT NULL, digest BLOB NOT NULL);"
	"CREATE TABLE IF NOT EXISTS unfinished (position INTEGER PRIMARY KEY);"
	"CREATE TABLE IF NOT EXISTS refreshes (id INTEGER PRIMARY KEY, count INTEGER NOT NULL);"
	"CREATE TABLE IF NOT EXISTS secrets (name TEXT PRIMARY KEY, value BLOB NOT NULL,"
	" time INTEGER NOT NULL);"
	"CREATE TABLE IF NOT EXISTS wrapped_secrets (name TEXT PRIMARY KEY, wrapped BLOB NOT NULL,"
	" time INTEGER NOT NULL);"
	"CREATE TABLE IF NOT EXISTS signing_keys (name TEXT PRIMARY KEY, type INTEGER NOT NULL,"
	" public BLOB NOT NULL, wrapped BLOB NOT NULL, time INTEGER NOT NULL,"
	" imported INTEGER NOT NULL);"
	"CREATE TABLE IF NOT EXISTS binding (id INTEGER PRIMARY KEY, bound INTEGER NOT NULL,"
	" tpm BLOB NOT NULL, name BLOB NOT NULL, secret BLOB NOT NULL, step BLOB NOT NULL,"
	" changes INTEGER NOT NULL, last_act INTEGER NOT NULL, covered INTEGER NOT NULL,"
	" open_until INTEGER NOT NULL, void_until INTEGER NOT NULL);"
	"CREATE TABLE IF NOT EXISTS submissions (position INTEGER PRIMARY KEY,"
	" id BLOB NOT NULL UNIQUE, submitter INTEGER NOT NULL, label BLOB NOT NULL,"
	" digest BLOB NOT NULL, time INTEGER NOT NULL, expires INTEGER NOT NULL,"
	" state INTEGER NOT NULL, closer INTEGER NOT NULL);"
	"CREATE TABLE IF NOT EXISTS approvals (submission BLOB, account INTEGER,"
	" subject BLOB NOT NULL, time INTEGER NOT NULL, PRIMARY KEY (submission, account))"
	" WITHOUT ROWID;"
	"CREATE TABLE IF NOT EXISTS lost_labels (account INTEGER PRIMARY KEY, time INTEGER NOT NULL,"
	" command BLOB NOT NULL, path BLOB NOT NULL);";

bool state_create_tables(sqlite3 *db, struct problem *problem)
{
	struct sql sql = { .db = db };

	sql_script(&sql, tables);
	return sql_succeeded(&sql, problem) && policy_create_tables(db, problem);
}

struct state state_read(struct sql *sql)
{
	SCOPED_ROW *owner = sql_query(sql, "SELECT key, serial FROM owner", NULL);
	SCOPED_ROW *bundle = sql_query(sql, "SELECT serial, size, hash FROM bundle", NULL);
	struct state state = {
		.has_owner = owner,
		.refreshes = (uint64_t)sql_number(sql, "SELECT count FROM refreshes", NULL),
	};

	if (owner) {
		sql_copy(sql, owner, 0, state.owner_key, sizeof(state.owner_key));
		state.order_serial = (uint64_t)sqlite3_column_int64(owner, 1);
	}
	if (bundle) {
		state.serial = (uint64_t)sqlite3_column_int64(bundle, 0);
		state.size = (uint64_t)sqlite3_column_int64(bundle, 1);
		sql_copy(sql, bundle, 2, state.hash, sizeof(state.hash));
	}
	return state;
}

uint64_t state_digest(struct state state)
{
	uint64_t serials[] = { htole64(state.serial), htole64(state.order_serial),
			       htole64(state.refreshes) };
	/* Logs that were written before there were refreshes hold digests of two numbers. */
	size_t size = sizeof(serials) - (state.refreshes ? 0 : sizeof(*serials));
	uint64_t digest;
	uint8_t hash[crypto_hash_sha256_BYTES];

	crypto_hash_sha256(hash, (const uint8_t *)serials, size);
	memcpy(&digest, hash, sizeof(digest));
	return le64toh(digest) | 1;
}

void state_set_owner(struct sql *sql, const uint8_t key[crypto_sign_PUBLICKEYBYTES],
		     uint64_t order_serial)
{
	/* Whoever had the data key could have added a row that would be read first. */
	sql_run(sql, "DELETE FROM owner WHERE id != 1", NULL);
	sql_run(sql, "INSERT OR REPLACE INTO owner VALUES (1, ?, ?)",
		SQL_VALUES(SQL_BLOB(key, crypto_sign_PUBLICKEYBYTES), SQL_INT(order_serial)));
}

void state_set_bundle(struct sql *sql, ProtobufCBinaryData file, const struct bundle *bundle,
		      const struct policy_files *files, const struct identity *identities)
{
	sql_script(sql, "DELETE FROM bundle; DELETE FROM pieces; DELETE FROM files;");
	sql_run(sql, "INSERT INTO bundle VALUES (1, ?, ?, ?)",
		SQL_VALUES(SQL_INT(bundle->rows->serial), SQL_INT(file.len),
			   SQL_BLOB(bundle->hash, sizeof(bundle->hash))));
	for (size_t start = 0; start < file.len; start += PIECE_SIZE) {
		size_t size = file.len - start < PIECE_SIZE ? file.len - start : PIECE_SIZE;

		sql_run(sql, "INSERT INTO pieces VALUES (?, ?)",
			SQL_VALUES(SQL_INT(start), SQL_BLOB(file.data + start, size)));
	}
	for (size_t i = 0; i < files->count; i++) {
		const struct policy_file *named = &files->files[i];
		const struct identity *found = &identities[i];

		sql_run(sql, "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?)",
			SQL_VALUES(SQL_INT(i), SQL_INT(named->kind), SQL_TEXT(named->path),
				   SQL_INT(named->id), SQL_INT(found->inode),
				   SQL_BLOB(found->handle.data, found->handle.len),
				   SQL_BLOB(found->digest.data, found->digest.len)));
	}
	sql_run(sql, "DELETE FROM unfinished", NULL);
	sql_run(sql, "INSERT INTO unfinished SELECT -1 FROM files WHERE kind = ? LIMIT 1",
		SQL_VALUES(SQL_INT(CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PATH)));
}

void state_end_labelling(struct sql *sql, const uint8_t *incomplete, uint32_t count)
{
	sql_run(sql, "DELETE FROM unfinished", NULL);
	for (uint32_t i = 0; i < count; i++)
		if (incomplete[i / 8] & 1U << i % 8)
			sql_run(sql, "INSERT INTO unfinished VALUES (?)", SQL_VALUES(SQL_INT(i)));
}

void state_set_unfinished(struct sql *sql, uint32_t index, bool unfinished)
{
	sql_run(sql,
		unfinished ? "INSERT OR IGNORE INTO unfinished VALUES (?)"
			   : "DELETE FROM unfinished WHERE position = ?",
		SQL_VALUES(SQL_INT(index)));
}

bool state_is_unfinished(struct sql *sql, uint32_t index)
{
	return sql_number(sql, "SELECT 1 FROM unfinished WHERE position = ?",
			  SQL_VALUES(SQL_INT(index)));
}

Citadel__Instruction *state_unfinished_from(struct sql *sql, uint32_t from, bool *interrupted,
					    struct arena *arena)
{
	SCOPED_ROW *row = sql_query(sql,
				    "SELECT position FROM unfinished"
				    " WHERE position < 0 OR position >= ? ORDER BY position",
				    SQL_VALUES(SQL_INT(from)));
	int64_t position = row ? sqlite3_column_int64(row, 0) : 0;

	*interrupted = position < 0;
	if (!row)
		return NULL;
	return state_file_from(sql, *interrupted ? from : (uint32_t)position, true, arena);
}

ProtobufCBinaryData state_read_piece(struct sql *sql, uint64_t offset, struct arena *arena)
{
	SCOPED_ROW *row = sql_query(sql,
				    "SELECT substr(data, ?1 - start + 1) FROM pieces"
				    " WHERE start <= ?1 ORDER BY start DESC",
				    SQL_VALUES(SQL_INT(offset)));

	return row ? arena_copy(arena, sql_bytes(row, 0)) : (ProtobufCBinaryData){ 0 };
}

static bool read_bundle(struct sql *sql, size_t size, struct bundle *bundle,
			struct problem *problem)
{
	SCOPED_ARENA arena = { .budget = 2 * BUNDLE_MAX_SIZE };
	SCOPED_ROW *row = sql_query(sql, "SELECT data FROM pieces ORDER BY start", NULL);
	ProtobufCBinaryData file = { 0, arena_alloc(&arena, size) };

	for (bool more = row; more && file.data; more = sql_next(sql, row)) {
		ProtobufCBinaryData piece = sql_bytes(row, 0);

		if (piece.len > size - file.len)
			return FAIL(problem, FAILED, "the stored bundle has the wrong size");
		memcpy(file.data + file.len, piece.data, piece.len);
		file.len += piece.len;
	}
	/* The seal vouches for it now, and the owner's key may have changed since it was applied.
	 */
	return sql_succeeded(sql, problem) && arena_succeeded(&arena, problem) &&
	       bundle_open(bundle, file, NULL, problem);
}

static void read_file_ids(struct sql *sql, struct policy_files *files)
{
	SCOPED_ROW *row = sql_query(sql, "SELECT kind, path, anchor FROM files", NULL);

	for (bool more = row; more; more = sql_next(sql, row)) {
		struct policy_file *file =
			policy_files_find(files, sqlite3_column_int(row, 0), sql_text(sql, row, 1));

		if (file)
			file->id = (uint64_t)sqlite3_column_int64(row, 2);
	}
}

bool state_load_policy(struct sql *sql, struct policy *policy, struct problem *problem)
{
	__attribute__((cleanup(bundle_close))) struct bundle bundle = { 0 };
	__attribute__((cleanup(policy_files_free))) struct policy_files files = { 0 };
	struct state state = state_read(sql);

	if (!state.size)
		return sql_succeeded(sql, problem);
	if (!read_bundle(sql, state.size, &bundle, problem) ||
	    !policy_files_list(bundle.rows, &files, problem))
		return false;
	read_file_ids(sql, &files);
	return sql_succeeded(sql, problem) && policy_load(policy, bundle.rows, &files, problem);
}

void state_send_named_files(struct sql *sql, struct link *link)
{
	/* Two spellings of one file have one id. */
	SCOPED_ROW *row = sql_query(
		sql, "SELECT anchor, kind, path, inode, handle, digest FROM files GROUP BY anchor",
		NULL);

	for (bool more = row; more; more = sql_next(sql, row)) {
		Citadel__NamedFile named_file = CITADEL__NAMED_FILE__INIT;
		Citadel__FileId file = CITADEL__FILE_ID__INIT;

		named_file.id = (uint64_t)sqlite3_column_int64(row, 0);
		named_file.kind = sqlite3_column_int(row, 1);
		file.inode = (uint64_t)sqlite3_column_int64(row, 3);
		file.handle = sql_bytes(row, 4);
		named_file.digest = sql_bytes(row, 5);
		if (named_file.kind == CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_SOCKET)
			named_file.path = sql_bytes(row, 2);
		else
			named_file.file = &file;
		LINK_SEND(link, NAMED_FILE, .named_file = &named_file);
	}
}

Citadel__Instruction *state_file_from(struct sql *sql, uint32_t from, bool paths_only,
				      struct arena *arena)
{
	SCOPED_ROW *row = sql_query(
		sql,
		"SELECT position, path, inode, handle, kind,"
		" position = (SELECT max(position) FROM files) FROM files"
		" WHERE position >= ? AND kind != ? AND (kind = ? OR NOT ?) ORDER BY position",
		SQL_VALUES(SQL_INT(from), SQL_INT(CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_SOCKET),
			   SQL_INT(CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PATH),
			   SQL_INT(paths_only)));
	Citadel__Instruction *instruction = arena_message(arena, &citadel__instruction__descriptor);
	Citadel__FileId *file = arena_message(arena, &citadel__file_id__descriptor);

	if (!row || !instruction || !file)
		return NULL;
	instruction->kind = CITADEL__INSTRUCTION_KIND__INSTRUCTION_KIND_LABEL;
	instruction->index = (uint32_t)sqlite3_column_int64(row, 0);
	instruction->path = arena_copy(arena, sql_bytes(row, 1));
	instruction->file_kind = sqlite3_column_int(row, 4);
	/* Files are in order of kind, and the paths come last. */
	instruction->last = paths_only && sqlite3_column_int(row, 5);
	instruction->file = file;
	file->inode = (uint64_t)sqlite3_column_int64(row, 2);
	file->handle = arena_copy(arena, sql_bytes(row, 3));
	return instruction;
}
