/* SPDX-License-Identifier: Apache-2.0 */
/* Small helpers for opening the store's files. */
#ifndef CITADEL_STORE_PATHS_H
#define CITADEL_STORE_PATHS_H

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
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

#define RESTORE \
	"restore the whole folder from a backup, since a new store would know no file's label"

#endif
