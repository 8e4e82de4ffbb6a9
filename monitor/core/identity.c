// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/identity.h"

#include <sodium.h>
#include <string.h>

#define MAX_HANDLE 96
#define PROGRAM CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PROGRAM

const char *identity_kind_name(Citadel__NamedFileKind kind)
{
	if (kind == PROGRAM)
		return "program";
	return kind == CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_DIRECTORY ? "directory" : "path";
}

bool identity_read(Citadel__NamedFileKind kind, const char *path, const Citadel__Resolved *resolved,
		   struct identity *identity, struct problem *problem)
{
	ProtobufCBinaryData why = resolved->problem;

	if (why.len)
		return FAIL(problem, INVALID, "the %s '%.400s' %.*s", identity_kind_name(kind),
			    path, (int)(why.len < 256 ? why.len : 256), why.data);
	if (!resolved->file || resolved->file->handle.len > MAX_HANDLE ||
	    (kind == PROGRAM && resolved->digest.len != crypto_hash_sha256_BYTES))
		return FAIL(problem, INVALID, "the kernel's report on '%.400s' is malformed", path);
	*identity = (struct identity){ resolved->file->inode, resolved->file->handle, { 0 } };
	if (kind == PROGRAM)
		identity->digest = resolved->digest;
	return true;
}

static void hash_field(crypto_hash_sha256_state *state, const void *data, size_t size)
{
	uint64_t length = htole64(size);

	crypto_hash_sha256_update(state, (const uint8_t *)&length, sizeof(length));
	if (size)
		crypto_hash_sha256_update(state, data, size);
}

/* A hash of what the kernel will be told of the file, and so not of how its path was spelt. */
static uint64_t usual_id(Citadel__NamedFileKind kind, const char *path,
			 const struct identity *identity)
{
	bool socket = kind == CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_SOCKET;
	uint64_t numbers[] = { htole64(kind), htole64(identity->inode) };
	uint8_t hash[crypto_hash_sha256_BYTES];
	crypto_hash_sha256_state state;
	uint64_t id;

	crypto_hash_sha256_init(&state);
	hash_field(&state, numbers, sizeof(numbers));
	hash_field(&state, identity->handle.data, identity->handle.len);
	hash_field(&state, identity->digest.data, identity->digest.len);
	hash_field(&state, path, socket ? strlen(path) : 0);
	crypto_hash_sha256_final(&state, hash);
	memcpy(&id, hash, sizeof(id));
	return id ? le64toh(id) : 1;
}

/* The program whose usual id is @usual has had the id @kept since a refresh. */
static void keep_id(struct policy_files *files, const struct identity *identities, uint64_t usual,
		    uint64_t kept)
{
	for (size_t i = 0; i < files->count; i++) {
		struct policy_file *file = &files->files[i];

		if (file->id != usual && file->id != kept)
			continue;
		if (usual_id(file->kind, file->path, &identities[i]) == usual)
			file->id = kept;
		/* The old program, which is named again elsewhere. */
		else if (file->id == kept)
			file->id = ~kept;
	}
}

void identity_number_files(struct sql *sql, struct policy_files *files,
			   const struct identity *identities)
{
	SCOPED_ROW *row =
		sql_query(sql, "SELECT anchor, inode, handle, digest FROM files WHERE kind = ?",
			  SQL_VALUES(SQL_INT(PROGRAM)));

	for (size_t i = 0; i < files->count; i++)
		files->files[i].id =
			usual_id(files->files[i].kind, files->files[i].path, &identities[i]);
	for (bool more = row; more; more = sql_next(sql, row)) {
		struct identity stored = { (uint64_t)sqlite3_column_int64(row, 1),
					   sql_bytes(row, 2), sql_bytes(row, 3) };
		uint64_t kept = (uint64_t)sqlite3_column_int64(row, 0);
		uint64_t usual = usual_id(PROGRAM, "", &stored);

		if (kept != usual)
			keep_id(files, identities, usual, kept);
	}
}

#define IS_THAT_FILE "inode = ?2 AND handle = ?3 AND digest = ?4"

bool identity_refresh(struct sql *sql, uint32_t index, const struct identity *identity)
{
	uint64_t fresh;

	randombytes_buf(&fresh, sizeof(fresh));
	const struct sql_value values[] = {
		SQL_INT(index),
		SQL_INT(identity->inode),
		SQL_BLOB(identity->handle.data, identity->handle.len),
		SQL_BLOB(identity->digest.data, identity->digest.len),
		SQL_INT(fresh | 1),
	};

	if (sql_number(sql, "SELECT 1 FROM files WHERE position = ?1 AND " IS_THAT_FILE, values))
		return false;
	/* One file has one id, and one id one file. */
	sql_run(sql,
		"UPDATE files AS own SET inode = ?2, handle = ?3, digest = ?4, anchor = coalesce("
		" (SELECT anchor FROM files WHERE kind = own.kind AND " IS_THAT_FILE "),"
		" (SELECT ?5 FROM files WHERE anchor = own.anchor AND position != ?1), anchor)"
		" WHERE position = ?1",
		values);
	sql_run(sql,
		"INSERT INTO refreshes VALUES (1, 1) ON CONFLICT DO UPDATE SET count = count + 1",
		NULL);
	return true;
}
