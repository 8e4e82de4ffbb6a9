// SPDX-License-Identifier: Apache-2.0
#include "monitor/store/folder.h"

#include <endian.h>
#include <stddef.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "monitor/crypto/vault.h"
#include "monitor/host/diagnostics.h"
#include "monitor/store/key.h"
#include "monitor/store/paths.h"

#define SEALED_HEAD_SIZE offsetof(struct head, wrapped)
#define LINEAGE_SIZE (offsetof(struct lineage, former) + sizeof(struct wrapped_former))

_Static_assert(SEALED_HEAD_SIZE == 160 && LINEAGE_SIZE == 881,
	       "a head is stored as it lies, so it must have no padding");

static const struct box_context head_context = { .kind = BOX_HEAD };

const char *folder_file_name(int file)
{
	static const char *const names[FILE_COUNT] = { "head.0", "head.1", "snapshot.0",
						       "snapshot.1", "journal" };

	return names[file];
}

bool folder_failed(const struct folder *folder, int file, const char *verb, struct problem *problem)
{
	return FAIL(problem, FAILED, "cannot %s %.300s/%s: %s", verb, folder->path,
		    folder_file_name(file), strerror(errno));
}

bool folder_damaged(const struct folder *folder, int file, const char *how, struct problem *problem)
{
	return FAIL(problem, FAILED, "%.300s/%s %s; " RESTORE, folder->path, folder_file_name(file),
		    how);
}

/* Turns a head into its stored form, which is little-endian, or back. */
static struct head convert(struct head head)
{
	head.latest.version = htole64(head.latest.version);
	head.base.version = htole64(head.base.version);
	head.snapshot = htole32(head.snapshot);
	head.unlogged = htole32(head.unlogged);
	head.log.version = htole64(head.log.version);
	head.lineage.last_block.version = htole64(head.lineage.last_block.version);
	return head;
}

static enum box_result read_head(const struct folder *folder, int index, struct head *head,
				 uint32_t *format)
{
	SCOPED_BOX box = { 0 };
	enum box_result result = box_read(folder->files[FILE_HEAD + index], 0, &head_context, &box);
	bool rotated = box.format > BOX_FORMAT_BOUND;

	*format = box.format;
	if (result != BOX_OK)
		return result;
	if (box.secret.len != SEALED_HEAD_SIZE + (rotated ? LINEAGE_SIZE : 0) ||
	    box.clear.len != sizeof(head->wrapped))
		return BOX_DAMAGED;
	*head = (struct head){ .format = box.format - (rotated ? BOX_FORMAT_ROTATED : 0) };
	memcpy(head, box.secret.data, SEALED_HEAD_SIZE);
	memcpy(&head->lineage, box.secret.data + SEALED_HEAD_SIZE,
	       box.secret.len - SEALED_HEAD_SIZE);
	memcpy(&head->wrapped, box.clear.data, sizeof(head->wrapped));
	*head = convert(*head);
	return head->snapshot <= 1 ? BOX_OK : BOX_DAMAGED;
}

size_t folder_read_wrapped(const struct folder *folder, struct sealed_keys wrapped[2])
{
	size_t count = 0;

	for (int index = 0; index < 2; index++) {
		SCOPED_BOX box = { 0 };

		if (box_read(folder->files[FILE_HEAD + index], 0, &head_context, &box) !=
			    BOX_ERROR &&
		    box.clear.len == sizeof(*wrapped))
			memcpy(&wrapped[count++], box.clear.data, sizeof(*wrapped));
	}
	return count;
}

static bool is_newer(const struct head *head, const struct head *other)
{
	if (head->latest.version != other->latest.version)
		return head->latest.version > other->latest.version;
	if (head->base.version != other->base.version)
		return head->base.version > other->base.version;
	return head->log.version > other->log.version;
}

bool folder_read_heads(const struct folder *folder, struct heads *heads, struct problem *problem)
{
	uint32_t formats[2];
	int opened = 0;

	for (int index = 0; index < 2; index++) {
		struct head head;
		enum box_result result = read_head(folder, index, &head, &formats[index]);

		if (result == BOX_ERROR)
			return folder_failed(folder, FILE_HEAD + index, "read", problem);
		if (result == BOX_OK && (!opened++ || is_newer(&head, &heads->newest)))
			*heads = (struct heads){ .newest = head, .newest_index = index };
	}
	heads->both = opened == 2;
	if (opened)
		return true;
	if (formats[0] > BOX_LAST_FORMAT && formats[0] == formats[1])
		return FAIL(
			problem, FAILED,
			"the store in %.300s has format %u, and this monitor knows only %d; install a newer one",
			folder->path, formats[0], BOX_LAST_FORMAT);
	return folder_damaged(
		folder, FILE_HEAD,
		"and head.1 are both missing or damaged, or the key file is another store's",
		problem);
}

bool folder_write_head(const struct folder *folder, int index, const struct head *head,
		       struct problem *problem)
{
	uint8_t secret[SEALED_HEAD_SIZE + LINEAGE_SIZE];
	bool rotated = is_rotated(&head->lineage);
	struct head stored = convert(*head);
	SCOPED_BOX box = {
		.clear = { sizeof(stored.wrapped), stored.wrapped.bytes },
		.secret = { rotated ? sizeof(secret) : SEALED_HEAD_SIZE, secret },
		.format = head->format + (rotated ? BOX_FORMAT_ROTATED : 0),
	};

	memcpy(mempcpy(secret, &stored, SEALED_HEAD_SIZE), &stored.lineage, LINEAGE_SIZE);
	return box_write(folder->files[FILE_HEAD + index], 0, &head_context, &box) ||
	       folder_failed(folder, FILE_HEAD + index, "write", problem);
}

static void close_files(struct folder *folder)
{
	for (int file = 0; file < FILE_COUNT; file++)
		close_file(&folder->files[file]);
}

static bool open_files(struct folder *folder, int flags, struct problem *problem)
{
	close_files(folder);
	for (int file = 0; file < FILE_COUNT; file++) {
		folder->files[file] = open_in(folder->path, folder_file_name(file), flags);
		if (folder->files[file] < 0 && (errno != ENOENT || flags & O_CREAT))
			return folder_failed(folder, file, "open", problem);
	}
	return true;
}

/* Under Gramine this does nothing, which is why no file is ever renamed. */
static bool sync_directory(const struct folder *folder, const char *name, struct problem *problem)
{
	SCOPED_FD fd = open_in(folder->path, name, O_RDONLY | O_DIRECTORY);

	if (fd < 0 || (fsync(fd) != 0 && errno != EINVAL))
		return FAIL(problem, FAILED, "cannot sync %.300s/%s: %s", folder->path, name,
			    strerror(errno));
	return true;
}

bool folder_take(struct folder *folder, struct problem *problem)
{
	if (!open_files(folder, O_RDWR | O_CREAT, problem))
		return false;
	/* The kernel accepts one monitor. Where locks work, this stops one on another link too. */
	if (flock(folder->files[FILE_JOURNAL], LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return FAIL(problem, REFUSED, "another monitor is using %.300s; stop it first",
			    folder->path);
	return sync_directory(folder, ".", problem);
}

static bool make_folder(const struct folder *folder, struct problem *problem)
{
	if (mkdir(folder->path, 0700) == 0)
		return sync_directory(folder, "..", problem);
	return access(folder->path, F_OK) == 0 ||
	       FAIL(problem, FAILED, "cannot make the folder %.300s: %s", folder->path,
		    strerror(errno));
}

static void take_keys(struct folder *folder, const struct keys *keys)
{
	vault_set_keys(keys);
	folder->needs_tpm = keys->format == KEYS_FORMAT_TPM;
	memcpy(folder->first_owner, keys->owner_key, KEY_SIZE);
}

/* A store is made by writing the key, head.0 and head.1, in that order. */
static bool write_first_heads(struct folder *folder, struct problem *problem)
{
	struct head first = { 0 };

	memcpy(first.owner_key, folder->first_owner, KEY_SIZE);
	if (!vault_wrap(first.owner_key, &first.wrapped))
		return FAIL(problem, INVALID, "cannot seal the data key to the owner");
	if (!sync_directory(folder, ".", problem) ||
	    !folder_write_head(folder, 0, &first, problem) ||
	    !folder_write_head(folder, 1, &first, problem))
		return false;
	say("made a new store in %s", folder->path);
	return true;
}

/* Is there nothing beyond what is written before a store first has a whole head? */
static bool is_blank(const struct folder *folder)
{
	uint8_t byte;

	for (int file = FILE_HEAD + 1; file < FILE_COUNT; file++)
		if (folder->files[file] >= 0 && pread(folder->files[file], &byte, 1, 0) != 0)
			return false;
	return true;
}

/* Do the keys in the vault open a head? If so, the vault gets the former keys too. */
static bool try_keys(const struct folder *folder, struct problem *problem)
{
	struct heads heads;

	return folder_read_heads(folder, &heads, problem) &&
	       (!is_rotated(&heads.newest.lineage) ||
		rotation_recall(&heads.newest.lineage.former) ||
		folder_damaged(folder, FILE_HEAD + heads.newest_index, "has damaged former keys",
			       problem));
}

/* Opens the files again, since a wait may have been long. */
static bool open_locked(struct folder *folder, struct problem *problem)
{
	if (!open_files(folder, O_RDONLY, problem))
		return false;
	return try_keys(folder, problem) ||
	       FAIL(problem, REFUSED,
		    "that data key opens neither %.300s/head.0 nor head.1: it is another store's, or else " RESTORE,
		    folder->path);
}

static bool take_blank(struct folder *folder, struct problem *problem)
{
	return folder_take(folder, problem) &&
	       (is_blank(folder) ||
		FAIL(problem, REFUSED, "there is now a store in %.300s; restart the monitor",
		     folder->path));
}

static bool write_keys(const struct folder *folder, enum key_file file, const struct keys *keys,
		       struct problem *problem)
{
	return key_write(folder->path, folder->host, file, keys, problem) &&
	       sync_directory(folder, ".", problem);
}

bool folder_stage_keys(struct folder *folder, const struct keys *keys, struct problem *problem)
{
	return folder_settle_keys(folder, problem) && write_keys(folder, KEY_NEXT, keys, problem);
}

bool folder_settle_keys(struct folder *folder, struct problem *problem)
{
	struct keys keys;

	if (folder->has_moved_on)
		folder->has_moved_on =
			key_read(folder->path, folder->host, KEY_NEXT, &keys, problem) != BOX_OK ||
			!write_keys(folder, KEY_PRESENT, &keys, problem);
	sodium_memzero(&keys, sizeof(keys));
	return !folder->has_moved_on && key_remove(folder->path, folder->host, KEY_NEXT, problem);
}

bool folder_accept_keys(struct folder *folder, Citadel__Stage stage, const struct keys *keys,
			struct problem *problem)
{
	take_keys(folder, keys);
	if (stage == CITADEL__STAGE__STAGE_LOCKED)
		return open_locked(folder, problem) &&
		       write_keys(folder, KEY_PRESENT, keys, problem);
	return take_blank(folder, problem) &&
	       key_write(folder->path, folder->host, KEY_PRESENT, keys, problem) &&
	       write_first_heads(folder, problem);
}

static enum box_result find_keys(struct folder *folder, enum key_file file, struct problem *problem)
{
	struct keys keys;
	enum box_result found = key_read(folder->path, folder->host, file, &keys, problem);

	if (found == BOX_OK)
		take_keys(folder, &keys);
	sodium_memzero(&keys, sizeof(keys));
	return found;
}

/* @problem says what is wrong with the key, or with the heads if the key is whole. */
static bool wait_for_recovery(const struct folder *folder, enum box_result found,
			      struct problem *problem)
{
	struct problem cause = *problem;
	struct sealed_keys wrapped[2];

	if (!folder_read_wrapped(folder, wrapped))
		return found != BOX_OK &&
		       FAIL(problem, FAILED, "%.500s, and no head holds a copy; " RESTORE,
			    cause.cause);
	problem_set(problem, CITADEL__CODE__CODE_FAILED, "%.600s; %s citadel recover", cause.cause,
		    found == BOX_OK ? "or, if it is the key, run" : "run");
	return true;
}

bool folder_open(struct folder *folder, const char *path, Citadel__Host host, bool may_create,
		 Citadel__Stage *stage, struct problem *problem)
{
	enum box_result found;

	*stage = CITADEL__STAGE__STAGE_RUNNING;
	*folder = (struct folder){ .path = path, .host = host, .files = { -1, -1, -1, -1, -1 } };
	if (strlen(path) > MAX_FOLDER_PATH)
		return FAIL(problem, LIMIT, "the state folder's path is too long");
	if (!key_check_host(path, host, problem) || !open_files(folder, O_RDONLY, problem))
		return false;
	folder->has_moved_on =
		find_keys(folder, KEY_NEXT, problem) == BOX_OK && try_keys(folder, problem);
	if (folder->has_moved_on)
		return true;
	found = find_keys(folder, KEY_PRESENT, problem);
	if (found == BOX_ERROR)
		return false;
	if (found == BOX_OK && try_keys(folder, problem))
		return true;
	if (!is_blank(folder)) {
		*stage = CITADEL__STAGE__STAGE_LOCKED;
		return wait_for_recovery(folder, found, problem);
	}
	if (!may_create)
		return FAIL(
			problem, REFUSED,
			"there is no store in %.300s, and the kernel expects another monitor's key; restore that monitor's state folder, or reboot without citadel.key= to start afresh",
			path);
	if (found == BOX_OK)
		return take_blank(folder, problem) && key_sync(path, host, problem) &&
		       write_first_heads(folder, problem);
	*stage = CITADEL__STAGE__STAGE_NEW;
	problem_set(problem, CITADEL__CODE__CODE_NOT_FOUND,
		    "there is no store in %.300s yet; run citadel init", path);
	return make_folder(folder, problem);
}

void folder_close(struct folder *folder)
{
	close_files(folder);
}
