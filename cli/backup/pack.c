// SPDX-License-Identifier: Apache-2.0
#include "cli/backup/pack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "cli/util/memory.h"

/* Beyond this many, the rest of a file's holes are stored as zeros. */
#define MAX_EXTENTS 16384
/* libarchive reads no header of more than 1 MiB, and may spell a byte of a name in three. */
#define MAX_XATTRS (256 << 10)
#define ZEROS_SIZE ((size_t)64 << 20)

static struct archive *tar, *disk;
static struct archive_entry *entry;
static const void *zeros;
static char piece[MAX_PIECE];
static size_t waiting;

static void require(bool ok)
{
	if (!ok)
		_exit(EXIT_FAILURE);
}

static void send_piece(void)
{
	require(!waiting || channel_send(STDOUT_FILENO, WORD_PIECE, piece, waiting, -1) == 0);
	waiting = 0;
}

void pack_send(enum word word, const void *body, size_t size, int fd)
{
	send_piece();
	require(channel_send(STDOUT_FILENO, word, body, size, fd) == 0);
}

static la_ssize_t take(struct archive *archive, void *context, const void *bytes, size_t size)
{
	(void)archive;
	(void)context;
	if (waiting + size > sizeof(piece))
		send_piece();
	if (size >= sizeof(piece)) {
		pack_send(WORD_PIECE, bytes, sizeof(piece), -1);
		return sizeof(piece);
	}
	memcpy(piece + waiting, bytes, size);
	waiting += size;
	return (la_ssize_t)size;
}

void pack_start(void)
{
	tar = must(archive_write_new());
	disk = must(archive_read_disk_new());
	entry = must(archive_entry_new());
	zeros = mmap(NULL, ZEROS_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(zeros != MAP_FAILED && archive_write_set_format_pax(tar) == ARCHIVE_OK &&
		archive_write_set_options(tar, "xattrheader=SCHILY") == ARCHIVE_OK &&
		archive_write_set_bytes_per_block(tar, 0) == ARCHIVE_OK &&
		archive_write_open(tar, NULL, NULL, take, NULL) == ARCHIVE_OK);
	archive_read_disk_set_symlink_logical(disk);
	archive_read_disk_set_behavior(disk,
				       ARCHIVE_READDISK_NO_FFLAGS | ARCHIVE_READDISK_NO_SPARSE);
}

static void put_data(const void *bytes, size_t size)
{
	require(archive_write_data(tar, bytes, size) == (la_ssize_t)size);
}

/* It warns of a name that is not ASCII, and keeps its bytes. */
static void put_header(void)
{
	require(archive_write_header(tar, entry) >= ARCHIVE_WARN);
}

void pack_note(enum word word, const char *name, const char *cause)
{
	AUTO_FREE char *text = format("%s: %s\n", name, cause);

	archive_entry_clear(entry);
	archive_entry_set_pathname(entry, NOTE_NAME);
	archive_entry_set_mode(entry, S_IFREG | 0600);
	archive_entry_set_mtime(entry, time(NULL), 0);
	archive_entry_set_size(entry, (la_int64_t)strlen(text));
	archive_entry_xattr_add_entry(entry, NOTE_ATTRIBUTE, "1", 1);
	put_header();
	put_data(text, strlen(text));
	require(archive_write_finish_entry(tar) == ARCHIVE_OK);
	pack_send(word, cause, strlen(cause), -1);
}

static void find_holes(int fd, off_t size)
{
	off_t end = 0;

	for (int count = 1; end < size; count++) {
		off_t start = lseek(fd, end, SEEK_DATA);

		if (start < 0)
			start = errno == ENXIO ? size : end;
		if (start > size)
			start = size;
		end = count < MAX_EXTENTS && start < size ? lseek(fd, start, SEEK_HOLE) : size;
		if (end <= start || end > size)
			end = size;
		archive_entry_sparse_add_entry(entry, start, end - start);
	}
}

/* libarchive leaves out those that fall in a hole, unread. */
static void put_zeros(off_t count)
{
	for (; count > 0; count -= (off_t)ZEROS_SIZE)
		put_data(zeros, count < (off_t)ZEROS_SIZE ? (size_t)count : ZEROS_SIZE);
}

/* Moves *at on towards `end`. Returns what the last read() did. */
static ssize_t put_extent(int fd, off_t *at, off_t end)
{
	static char chunk[MAX_PIECE];
	ssize_t got = 1;

	while (*at < end) {
		got = pread(fd, chunk, end - *at < MAX_PIECE ? (size_t)(end - *at) : MAX_PIECE,
			    *at);
		if (got <= 0)
			break;
		put_data(chunk, (size_t)got);
		*at += got;
	}
	return got;
}

/* The entry gets the size that its header has, whatever happens. Returns 0 or an errno. */
static int put_content(int fd, off_t size)
{
	la_int64_t start = 0, length = size;
	bool sparse = archive_entry_sparse_reset(entry);
	off_t at = 0;
	ssize_t got = 1;
	int error;

	do {
		if (sparse && archive_entry_sparse_next(entry, &start, &length) != ARCHIVE_OK)
			break;
		put_zeros(start - at);
		at = start;
		got = put_extent(fd, &at, start + length);
	} while (sparse && got > 0);
	error = got < 0 ? errno : 0;
	put_zeros(size - at);
	return error;
}

static bool has_changed(const struct packed_file *file)
{
	struct stat now;

	return fstat(file->fd, &now) < 0 || now.st_size != file->status.st_size ||
	       memcmp(&now.st_mtim, &file->status.st_mtim, sizeof(now.st_mtim)) != 0;
}

static bool xattrs_fit(void)
{
	size_t total = 0, size;
	const void *value;
	const char *name;

	archive_entry_xattr_reset(entry);
	while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
		total += strlen(name) + size + 32;
	return total <= MAX_XATTRS;
}

/* No local file can have such an xattr, but a server could make one up. */
static bool has_own_xattr(void)
{
	const void *value;
	const char *name;
	size_t size;

	archive_entry_xattr_reset(entry);
	while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
		if (strcmp(name, TAGS_ATTRIBUTE) == 0 || strcmp(name, NOTE_ATTRIBUTE) == 0)
			return true;
	return false;
}

static int describe(const struct packed_file *file)
{
	bool is_open = S_ISREG(file->status.st_mode) || S_ISDIR(file->status.st_mode);
	char target[PATH_MAX + 1] = { 0 };

	archive_entry_clear(entry);
	archive_entry_copy_pathname(entry, file->name);
	archive_entry_copy_sourcepath(entry, file->path);
	if (archive_read_disk_entry_from_file(disk, entry, is_open ? file->fd : -1,
					      &file->status) != ARCHIVE_OK) {
		errno = archive_errno(disk) > 0 ? archive_errno(disk) : EIO;
		return -1;
	}
	if (has_own_xattr()) {
		errno = EBADMSG;
		return -1;
	}
	archive_entry_unset_ctime(entry);
	if (!S_ISLNK(file->status.st_mode))
		return 0;
	if (readlinkat(file->fd, "", target, PATH_MAX) < 0)
		return -1;
	archive_entry_copy_symlink(entry, target);
	return 0;
}

int pack_file(const struct packed_file *file)
{
	bool has_content = S_ISREG(file->status.st_mode) && !*file->earlier, fit;
	int error = 0;

	if (describe(file) < 0)
		return -1;
	fit = xattrs_fit();
	if (!fit)
		archive_entry_xattr_clear(entry);
	archive_entry_xattr_add_entry(entry, TAGS_ATTRIBUTE, file->tags, strlen(file->tags));
	if (*file->earlier) {
		archive_entry_copy_symlink(entry, NULL);
		archive_entry_copy_hardlink(entry, file->earlier);
		archive_entry_set_size(entry, 0);
	}
	if (has_content && file->status.st_blocks * 512 < file->status.st_size)
		find_holes(file->fd, file->status.st_size);
	put_header();
	if (has_content)
		error = put_content(file->fd, file->status.st_size);
	require(archive_write_finish_entry(tar) == ARCHIVE_OK);

	if (error)
		pack_note(WORD_UNREAD, file->name, strerror(error));
	else if (has_content && has_changed(file))
		pack_note(WORD_REMARK, file->name, "changed while being read");
	if (!fit)
		pack_note(WORD_UNREAD, file->name, "more than 256 KiB of xattrs");
	return 0;
}
