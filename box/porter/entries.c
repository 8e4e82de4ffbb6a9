// SPDX-License-Identifier: Apache-2.0
/* Entries on the standard streams. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "box/porter/porter.h"

void content_read(void *buffer, size_t size)
{
	if (fread_unlocked(buffer, 1, size, stdin) != size)
		errx(ISOLATE_FAILED, "the host stopped sending");
}

bool entry_read(struct entry *entry, char path[PATH_MAX])
{
	if (fread_unlocked(entry, sizeof(*entry), 1, stdin) != 1)
		return false;
	if (!entry->path_length || entry->path_length >= PATH_MAX)
		errx(ISOLATE_FAILED, "a path is empty or too long");
	content_read(path, entry->path_length);
	path[entry->path_length] = '\0';
	return true;
}

/* A job can give a file any time, so this may wrap. */
static int64_t nanoseconds_of(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * NANOSECONDS + (uint64_t)time.tv_nsec);
}

struct entry entry_of(const struct stat *file)
{
	return (struct entry){ .mode = file->st_mode,
			       .size = S_ISREG(file->st_mode) ? (uint64_t)file->st_size : 0,
			       .mtime = nanoseconds_of(file->st_mtim),
			       .ctime = nanoseconds_of(file->st_ctim) };
}

void content_write(const void *buffer, size_t size)
{
	if (fwrite_unlocked(buffer, 1, size, stdout) != size)
		err(ISOLATE_FAILED, "cannot write to the host");
}

void entry_write(struct entry entry, const char *path)
{
	entry.path_length = (uint32_t)strlen(path);
	content_write(&entry, sizeof(entry));
	content_write(path, entry.path_length);
}

int folder_of(const char *path, const char **name)
{
	static char last[PATH_MAX];
	static int fd = -1;
	size_t length;

	*name = strrchr(path, '/') + 1;
	length = (size_t)(*name - path);
	if (fd >= 0 && strlen(last) == length && memcmp(last, path, length) == 0)
		return fd;
	if (fd >= 0)
		close(fd);
	snprintf(last, sizeof(last), "%.*s", (int)length, path);
	fd = open_plainly(AT_FDCWD, last);
	return fd;
}
