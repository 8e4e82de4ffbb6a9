// SPDX-License-Identifier: Apache-2.0
/*
 * The monitor is neither asked nor held up. The order of reads here answers its order of writes:
 * see "A copy of a running store" in docs/internals/storage.md.
 */
#include "cli/backup/store.h"

#include <archive.h>
#include <archive_entry.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/util/clock.h"
#include "cli/util/output.h"
#include "cli/util/text.h"
#include "common/formats/block.h"

#define BOX_MAGIC "CITADELS"
/* Up to the end of its random nonce, so no two boxes start alike. */
#define BOX_HEADER_SIZE 48
#define CHUNK ((size_t)64 << 10)
#define MAX_ATTEMPTS 100
#define PAUSE_MS 50

/* In the order in which they are read. The key's file is not among them. */
enum {
	HEAD_0,
	HEAD_1,
	SNAPSHOT_0,
	SNAPSHOT_1,
	JOURNAL,
	LOG,
	FILE_COUNT
};

static const char *const names[FILE_COUNT] = { "head.0",     "head.1",	"snapshot.0",
					       "snapshot.1", "journal", LOG_FILE };

/* A tar file starts with the name of its first member. */
static const struct output_kind output_store = { "a copy of a store", "head.0" };

struct copy {
	const char *folder;
	struct stat owned;
	/* -1 for a file that is missing, which the monitor too takes as an empty one. */
	int fds[FILE_COUNT];
	struct buffer files[FILE_COUNT];
	/* A read has failed and been complained of. Later ones find nothing. */
	bool failed;
};

struct starts {
	uint8_t of[FILE_COUNT][BOX_HEADER_SIZE];
};

static void copy_free(struct copy *copy)
{
	for (int file = 0; file < FILE_COUNT; file++) {
		cleanup_close(&copy->fds[file]);
		buffer_free(&copy->files[file]);
	}
}

#define AUTO_COPY __attribute__((cleanup(copy_free)))

static void fail(struct copy *copy, int file)
{
	complain("cannot read %s/%s: %m", copy->folder, names[file]);
	copy->failed = true;
}

static void open_files(struct copy *copy)
{
	for (int file = 0; file < FILE_COUNT; file++) {
		AUTO_FREE char *path = format("%s/%s", copy->folder, names[file]);

		copy->fds[file] =
			open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW);
		if (copy->fds[file] < 0 && errno != ENOENT && !copy->failed)
			fail(copy, file);
	}
}

/* Fills `bytes`, with zeros past the end of the file. Returns how many were read. */
static size_t read_at(struct copy *copy, int file, off_t offset, void *bytes, size_t size)
{
	size_t done = 0;

	while (done < size && copy->fds[file] >= 0 && !copy->failed) {
		ssize_t got = pread(copy->fds[file], (char *)bytes + done, size - done,
				    offset + (off_t)done);

		if (got < 0)
			fail(copy, file);
		if (got <= 0)
			break;
		done += (size_t)got;
	}
	memset((char *)bytes + done, 0, size - done);
	return done;
}

static bool is_zero(const char *bytes, size_t size)
{
	return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Boxes are encrypted, so a long run of zeros is the reserved space that follows the last. */
static void read_boxes(struct copy *copy, int file, struct buffer *content)
{
	size_t room = 0, got;

	content->size = 0;
	do {
		if (content->size == room) {
			room = 2 * room + CHUNK;
			content->data = must(realloc(content->data, room));
		}
		got = read_at(copy, file, (off_t)content->size, content->data + content->size,
			      CHUNK);
		content->size += got;
	} while (got == CHUNK && !is_zero(content->data + content->size - CHUNK, CHUNK));
}

static bool is_unchanged(struct copy *copy, int file)
{
	const struct buffer *before = &copy->files[file];
	AUTO_BUFFER struct buffer now = { 0 };

	read_boxes(copy, file, &now);
	return now.size == before->size && memcmp(now.data, before->data, now.size) == 0;
}

static struct starts read_starts(struct copy *copy)
{
	struct starts starts = { 0 };

	for (int file = SNAPSHOT_0; file <= JOURNAL; file++)
		read_at(copy, file, 0, starts.of[file], BOX_HEADER_SIZE);
	return starts;
}

/*
 * A commit only appends to what the heads vouch for. A compaction destroys it, but not without
 * changing how a file starts. Returns false if one got in the way.
 */
static bool read_store(struct copy *copy)
{
	struct starts before = read_starts(copy), after;

	read_boxes(copy, HEAD_0, &copy->files[HEAD_0]);
	read_boxes(copy, HEAD_1, &copy->files[HEAD_1]);
	/* Otherwise each could have been read in the middle of a write. */
	if (!is_unchanged(copy, HEAD_0) || !is_unchanged(copy, HEAD_1))
		return false;
	for (int file = SNAPSHOT_0; file <= JOURNAL; file++)
		read_boxes(copy, file, &copy->files[file]);
	after = read_starts(copy);
	return memcmp(&before, &after, sizeof(before)) == 0;
}

/* The highest number that a block of the log claims, or 1. */
static uint64_t find_last_block(struct copy *copy)
{
	uint64_t last = 1;

	for (uint64_t slot = 1; slot <= LOG_BLOCKS; slot++) {
		off_t offset = block_offset(slot) + (off_t)offsetof(struct block, number);
		uint64_t number;

		if (!read_at(copy, LOG, offset, &number, sizeof(number)))
			break;
		number = le64toh(number);
		if (number > last && block_offset(number) == block_offset(slot))
			last = number;
	}
	return last;
}

/*
 * Reads the ring, and then again each block that was written meanwhile, until it has caught up
 * with the monitor. Returns false if that went round the ring first.
 */
static bool read_log(struct copy *copy)
{
	struct buffer *ring = &copy->files[LOG];
	uint64_t first = find_last_block(copy);
	struct block block;

	replace(&ring->data, must(calloc(LOG_BLOCKS, BLOCK_SIZE)));
	ring->size = 0;
	for (size_t at = 0; at < (size_t)LOG_BLOCKS * BLOCK_SIZE; at += BLOCK_SIZE) {
		if (!read_at(copy, LOG, (off_t)at, ring->data + at, BLOCK_SIZE))
			break;
		if (!is_zero(ring->data + at, BLOCK_SIZE))
			ring->size = at + BLOCK_SIZE;
	}
	for (uint64_t number = first; number - first < LOG_BLOCKS; number++) {
		size_t at = (size_t)block_offset(number);

		read_at(copy, LOG, (off_t)at, &block, BLOCK_SIZE);
		if (le64toh(block.number) < number || !block_is_signed_by(&block, block.signer))
			return true;
		if (le64toh(block.number) > number)
			return block_offset(le64toh(block.number)) != (off_t)at;
		memcpy(ring->data + at, &block, BLOCK_SIZE);
		if (ring->size < at + BLOCK_SIZE)
			ring->size = at + BLOCK_SIZE;
	}
	return false;
}

static bool has_box(const struct buffer *content)
{
	return content->size >= BOX_HEADER_SIZE &&
	       memcmp(content->data, BOX_MAGIC, strlen(BOX_MAGIC)) == 0;
}

/* The log comes last, so that it has all that the heads vouch for, and each act in the journal. */
static int read_folder(struct copy *copy)
{
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		bool whole = read_store(copy) && read_log(copy);

		if (copy->failed)
			return -1;
		if (whole && !has_box(&copy->files[HEAD_0]) && !has_box(&copy->files[HEAD_1]))
			return complain("there is no store in %s", copy->folder);
		if (whole)
			return 0;
		sleep_ms(PAUSE_MS);
	}
	return complain("the store changed under each of %d attempts to copy it; try again, or "
			"stop the monitor first",
			MAX_ATTEMPTS);
}

/* By name too, since the monitor's user may have another number on the next machine. */
static struct archive_entry *entry_for(const struct copy *copy)
{
	const struct passwd *user = getpwuid(copy->owned.st_uid);
	const struct group *group = getgrgid(copy->owned.st_gid);
	struct archive_entry *entry = must(archive_entry_new());

	archive_entry_set_mode(entry, AE_IFREG | 0600);
	archive_entry_set_mtime(entry, time(NULL), 0);
	archive_entry_set_uid(entry, copy->owned.st_uid);
	archive_entry_set_gid(entry, copy->owned.st_gid);
	archive_entry_set_uname(entry, user ? user->pw_name : NULL);
	archive_entry_set_gname(entry, group ? group->gr_name : NULL);
	return entry;
}

static int write_tar(int fd, const void *argument)
{
	const struct copy *copy = argument;
	struct archive *tar = must(archive_write_new());
	struct archive_entry *entry = entry_for(copy);
	bool ok = archive_write_set_format_gnutar(tar) == ARCHIVE_OK &&
		  archive_write_open_fd(tar, fd) == ARCHIVE_OK;
	int error;

	for (int file = 0; ok && file < FILE_COUNT; file++) {
		const struct buffer *content = &copy->files[file];

		archive_entry_set_pathname(entry, names[file]);
		archive_entry_set_size(entry, (la_int64_t)content->size);
		ok = archive_write_header(tar, entry) == ARCHIVE_OK &&
		     archive_write_data(tar, content->data, content->size) ==
			     (la_ssize_t)content->size;
	}
	ok = ok && archive_write_close(tar) == ARCHIVE_OK;
	error = archive_errno(tar);
	archive_entry_free(entry);
	archive_write_free(tar);
	errno = error > 0 ? error : EIO;
	return ok ? 0 : -1;
}

int backup_store(const struct arguments *arguments)
{
	AUTO_COPY struct copy copy = { .folder = state_folder(arguments) };

	open_files(&copy);
	if (copy.failed || output_check(&output_store, arguments->output) < 0)
		return -1;
	if (stat(copy.folder, &copy.owned) < 0)
		return complain("cannot read %s: %m", copy.folder);
	if (read_folder(&copy) < 0)
		return -1;
	return output_save(&output_store, arguments->output, write_tar, &copy);
}
