/* SPDX-License-Identifier: Apache-2.0 */
/* Small helpers for the files in the state folder. */
#ifndef CITADEL_STORE_PATHS_H
#define CITADEL_STORE_PATHS_H

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

/* Leaves room in a path for the name of any file of the store. */
#define MAX_FOLDER_PATH (PATH_MAX - 32)

struct path {
	char text[PATH_MAX];
};

static inline struct path path_join(const char *folder, const char *name)
{
	struct path path;

	(void)snprintf(path.text, sizeof(path.text), "%s/%s", folder, name);
	return path;
}

static inline int open_in(const char *folder, const char *name, int flags)
{
	return open(path_join(folder, name).text, flags | O_CLOEXEC, 0600);
}

/* Keeps errno. */
static inline void close_file(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

#define SCOPED_FD __attribute__((cleanup(close_file))) int

/* On failure sets errno. */
static inline bool write_at(int fd, off_t offset, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put =
			pwrite(fd, (const char *)bytes + done, size - done, offset + (off_t)done);

		if (put == 0)
			errno = EIO;
		if (put <= 0 && errno != EINTR)
			return false;
		done += put < 0 ? 0 : (size_t)put;
	}
	return true;
}

#define RESTORE \
	"restore the whole folder from a backup, since a new store would know no file's label"

#endif
