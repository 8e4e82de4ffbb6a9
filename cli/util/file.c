// SPDX-License-Identifier: Apache-2.0
#include "cli/util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/util/memory.h"

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

int read_file(const char *path, size_t limit, struct buffer *content)
{
	AUTO_CLOSE int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
						   : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? -1 : read_all(fd, limit, content);
}

int read_all(int fd, size_t limit, struct buffer *content)
{
	size_t room = 0;
	ssize_t got = 1;

	while (got > 0) {
		if (content->size > limit) {
			errno = EFBIG;
			return -1;
		}
		if (content->size == room) {
			room = 2 * room + 4096 > limit ? limit + 1 : 2 * room + 4096;
			content->data = must(realloc(content->data, room + 1));
		}
		got = read(fd, content->data + content->size, room - content->size);
		content->size += got > 0 ? (size_t)got : 0;
		content->data[content->size] = '\0';
	}
	return got == 0 ? 0 : -1;
}

int reopen(int fd, int flags)
{
	AUTO_FREE char *path = format("/proc/self/fd/%d", fd);

	return open(path, flags | O_CLOEXEC);
}

int write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)data + done, size - done);

		if (written < 0)
			return -1;
		done += (size_t)written;
	}
	return 0;
}

int write_bytes(int fd, const void *bytes)
{
	const ProtobufCBinaryData *content = bytes;

	return write_all(fd, content->data, content->len);
}

static int set_mode(int fd, enum save how)
{
	mode_t mask = umask(0);

	umask(mask);
	return fchmod(fd, how == SAVE_NEW_SECRET ? 0600 : 0666 & ~mask);
}

static int put_in_place(const char *draft, const char *path, enum save how)
{
	if (how == SAVE_REPLACE)
		return rename(draft, path);
	if (renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0)
		return 0;
	/* NFS and others lack that flag. */
	return errno == EINVAL && link(draft, path) == 0 ? unlink(draft) : -1;
}

/* Not every directory that can be written can be opened or synced, and the file is saved by now. */
static void sync_parent(const char *path)
{
	AUTO_FREE char *copy = must(strdup(path));
	AUTO_CLOSE int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0)
		fsync(fd);
}

int rename_file(const char *from, const char *to)
{
	if (rename(from, to) < 0)
		return -1;
	sync_parent(to);
	return 0;
}

int save_with(const char *path, writer write_content, const void *content, enum save how)
{
	AUTO_FREE char *draft = format("%s.XXXXXX", path);
	AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);

	if (fd < 0)
		return -1;
	if (set_mode(fd, how) < 0 || write_content(fd, content) < 0 || fsync(fd) < 0 ||
	    put_in_place(draft, path, how) < 0) {
		int error = errno;

		unlink(draft);
		errno = error;
		return -1;
	}
	sync_parent(path);
	return 0;
}

int save_file(const char *path, const void *data, size_t size, enum save how)
{
	return save_with(path, write_bytes, &(ProtobufCBinaryData){ size, (uint8_t *)data }, how);
}

void make_parents(const char *path)
{
	AUTO_FREE char *parent = format("%s", path);

	for (char *slash = strchr(parent + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(parent, 0700);
		*slash = '/';
	}
}
