// SPDX-License-Identifier: Apache-2.0
#include "monitor/store/folder.h"

#include <endian.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "monitor/log.h"
#include "monitor/store/key.h"
#include "monitor/store/paths.h"

#define KDF_CONTEXT "citadel1"
#define KDF_SEALING_KEY 1
#define KDF_LINK_KEY 2

_Static_assert(sizeof(struct head) == 88,
	       "a head is stored as it lies, so it must have no padding");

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
	head.snapshot = htole64(head.snapshot);
	return head;
}

/* The clear part of a head is kept for the data key wrapped to the owner, and is not read. */
static enum box_result read_head(const struct folder *folder, int index, struct head *head,
				 uint32_t *format)
{
	struct box_context context = { .key = folder->sealing_key, .kind = BOX_HEAD };
	SCOPED_BOX box = { 0 };
	enum box_result result = box_read(folder->files[FILE_HEAD + index], 0, &context, &box);

	*format = box.format;
	if (result != BOX_OK)
		return result;
	if (box.secret.len != sizeof(*head))
		return BOX_DAMAGED;
	memcpy(head, box.secret.data, sizeof(*head));
	*head = convert(*head);
	return head->snapshot <= 1 ? BOX_OK : BOX_DAMAGED;
}

static bool is_newer(const struct head *head, const struct head *other)
{
	if (head->latest.version != other->latest.version)
		return head->latest.version > other->latest.version;
	return head->base.version > other->base.version;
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
	if (formats[0] > BOX_FORMAT && formats[0] == formats[1])
		return FAIL(
			problem, FAILED,
			"the store in %.300s has format %u, and this monitor knows only %d; install a newer one",
			folder->path, formats[0], BOX_FORMAT);
	return folder_damaged(
		folder, FILE_HEAD,
		"and head.1 are both missing or damaged, or the key file is another store's",
		problem);
}

bool folder_write_head(const struct folder *folder, int index, const struct head *head,
		       struct problem *problem)
{
	struct box_context context = { .key = folder->sealing_key, .kind = BOX_HEAD };
	struct head stored = convert(*head);
	SCOPED_BOX box = { .secret = { sizeof(stored), (uint8_t *)&stored } };

	return box_write(folder->files[FILE_HEAD + index], 0, &context, &box) ||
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

/* Under Gramine this does nothing, which is why no file is ever renamed or made later. */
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

static void derive_keys(struct folder *folder, uint8_t data_key[DATA_KEY_SIZE])
{
	crypto_kdf_derive_from_key(folder->sealing_key, sizeof(folder->sealing_key),
				   KDF_SEALING_KEY, KDF_CONTEXT, data_key);
	crypto_kdf_derive_from_key(folder->link_key, sizeof(folder->link_key), KDF_LINK_KEY,
				   KDF_CONTEXT, data_key);
	sodium_memzero(data_key, DATA_KEY_SIZE);
}

/* A store is made by writing the key, head.0 and head.1, in that order. */
static bool create(struct folder *folder, struct problem *problem)
{
	const struct head first = { 0 };
	uint8_t data_key[DATA_KEY_SIZE];

	if (mkdir(folder->path, 0700) == 0) {
		if (!sync_directory(folder, "..", problem))
			return false;
	} else if (access(folder->path, F_OK) != 0) {
		return FAIL(problem, FAILED, "cannot make the folder %.300s: %s", folder->path,
			    strerror(errno));
	}
	if (!folder_take(folder, problem) ||
	    !key_create(folder->path, folder->host, data_key, problem))
		return false;
	derive_keys(folder, data_key);
	if (!sync_directory(folder, ".", problem) ||
	    !folder_write_head(folder, 0, &first, problem) ||
	    !folder_write_head(folder, 1, &first, problem))
		return false;
	say("made a new store in %s", folder->path);
	return true;
}

/* Is there nothing beyond what create() writes before it first has a whole head? */
static bool is_blank(const struct folder *folder)
{
	uint8_t byte;

	for (int file = FILE_HEAD + 1; file < FILE_COUNT; file++)
		if (folder->files[file] >= 0 && pread(folder->files[file], &byte, 1, 0) != 0)
			return false;
	return true;
}

bool folder_open(struct folder *folder, const char *path, Citadel__Host host, bool may_create,
		 struct problem *problem)
{
	uint8_t data_key[DATA_KEY_SIZE];
	enum box_result found;
	struct heads heads;

	*folder = (struct folder){ .path = path, .host = host, .files = { -1, -1, -1, -1, -1 } };
	if (strlen(path) > MAX_FOLDER_PATH)
		return FAIL(problem, LIMIT, "the state folder's path is too long");
	if (!key_check_host(path, host, problem) || !open_files(folder, O_RDONLY, problem))
		return false;
	found = key_read(path, host, data_key, problem);
	if (found == BOX_OK) {
		derive_keys(folder, data_key);
		if (folder_read_heads(folder, &heads, problem))
			return true;
	}
	if (found == BOX_ERROR || !is_blank(folder))
		return false;
	if (!may_create)
		return FAIL(
			problem, REFUSED,
			"there is no store in %.300s, and the kernel expects another monitor's key; restore that monitor's state folder, or reboot without citadel.key= to start afresh",
			path);
	return create(folder, problem);
}

void folder_close(struct folder *folder)
{
	close_files(folder);
	sodium_memzero(folder->sealing_key, sizeof(folder->sealing_key));
	sodium_memzero(folder->link_key, sizeof(folder->link_key));
}
