// SPDX-License-Identifier: Apache-2.0
#include "cli/review/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/util/file.h"
#include "cli/util/text.h"

#define FTW_DESCRIPTORS 16

static int cannot_make(const struct new_folder *draft)
{
	return complain("cannot make %s: %m", draft->destination);
}

int new_folder_start(struct new_folder *draft, const char *destination)
{
	AUTO_FREE char *copy = format("%s", destination);
	AUTO_FREE char *shell = format("%s/.citadel-XXXXXX", dirname(copy));
	struct stat existing;

	draft->destination = destination;
	/* Now, so that the log does not tell of a copy that could never be made. */
	if (lstat(destination, &existing) == 0)
		errno = EEXIST;
	if (errno != ENOENT || !*destination || !mkdtemp(shell))
		return cannot_make(draft);
	draft->shell = format("%s", shell);
	draft->path = format("%s/new", shell);
	if (mkdir(draft->path, 0777) == 0)
		draft->fd = open(draft->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return draft->fd < 0 ? cannot_make(draft) : 0;
}

static int move_in(const struct new_folder *draft)
{
	if (renameat2(AT_FDCWD, draft->path, AT_FDCWD, draft->destination, RENAME_NOREPLACE) == 0)
		return 0;
	/* NFS and others lack that flag. */
	if (errno != EINVAL || mkdir(draft->destination, 0700) < 0)
		return -1;
	return rename(draft->path, draft->destination);
}

int new_folder_finish(const struct new_folder *draft)
{
	if (syncfs(draft->fd) < 0 || move_in(draft) < 0 || syncfs(draft->fd) < 0)
		return cannot_make(draft);
	return 0;
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
	(void)file;
	(void)kind;
	(void)place;
	remove(path);
	return 0;
}

void new_folder_free(struct new_folder *draft)
{
	cleanup_close(&draft->fd);
	if (draft->shell)
		nftw(draft->shell, remove_entry, FTW_DESCRIPTORS, FTW_DEPTH | FTW_PHYS);
	free(draft->shell);
	free(draft->path);
}

void make_folders_for(int folder, const char *name)
{
	AUTO_FREE char *parent = format("%s", name);

	for (char *slash = strchr(parent, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdirat(folder, parent, 0777);
		*slash = '/';
	}
}

bool write_files(const struct contents *contents, int folder, const char *path,
		 struct failure *failure)
{
	for (size_t i = 0; i < contents->count; i++) {
		const struct item *item = &contents->items[i];
		AUTO_CLOSE int fd = -1;

		make_folders_for(folder, item->name);
		fd = openat(folder, item->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
		if (fd < 0 || write_all(fd, item->data, item->size) < 0)
			return fail_with(failure, TROUBLE_WRITE, "cannot write %s/%s: %m", path,
					 item->name);
	}
	return true;
}
