// SPDX-License-Identifier: Apache-2.0
#include "cli/review/walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/files/reach.h"
#include "cli/review/contents.h"

/* Part by part, since a receipt is also checked on kernels that lack openat2(). */
int open_below(int folder, const char *name, int flags)
{
	AUTO_FREE char *parts = format("%s", name);
	AUTO_CLOSE int inner = -1;
	char *rest = parts, *part = strsep(&rest, "/");

	for (; rest; part = strsep(&rest, "/")) {
		folder = openat(folder, part, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		if (folder < 0)
			return -1;
		if (inner >= 0)
			close(inner);
		inner = folder;
	}
	return openat(folder, part, flags | O_NOFOLLOW | O_CLOEXEC);
}

bool check_type(mode_t mode, const char *path, struct failure *failure)
{
	return S_ISDIR(mode) || S_ISREG(mode) ||
	       fail_with(failure, TROUBLE_TYPE, "%s is %s, and only regular files can leave", path,
			 S_ISLNK(mode) ? "a symbolic link" : "a device, a FIFO or a socket");
}

char *join_path(const char *folder, const char *name)
{
	bool slash = *folder && *name && folder[strlen(folder) - 1] != '/';

	return format("%s%s%s", folder, slash ? "/" : "", name);
}

char *last_name(const char *path)
{
	size_t end = strlen(path), start;

	while (end && path[end - 1] == '/')
		end--;
	for (start = end; start && path[start - 1] != '/';)
		start--;
	if (end - start <= 2 && strspn(path + start, ".") == end - start)
		end = start;
	return format("%.*s", (int)(end - start), path + start);
}

static bool cannot_read(const struct walk *walk, const char *name, struct failure *failure)
{
	int error = errno;
	AUTO_FREE char *path = join_path(walk->path, name);

	return fail_with(failure, TROUBLE_READ, "cannot read %s: %s", path, strerror(error));
}

static bool read_folder(const struct walk *walk, const char *name, int fd, struct list *pending,
			struct failure *failure)
{
	AUTO_LIST struct list tags = { 0 };
	const struct dirent *entry;
	int opened, error;
	DIR *folder;

	if (!find_lacking_tags(fd, &tags, failure) || !walk->admit(walk->context, &tags, failure))
		return false;
	opened = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (opened < 0)
		return cannot_read(walk, name, failure);
	folder = must(fdopendir(opened));
	for (errno = 0; (entry = readdir(folder)); errno = 0)
		if (is_plain_path(entry->d_name))
			list_addf(pending, "%s%s%s", name, *name ? "/" : "", entry->d_name);
	error = errno;
	closedir(folder);
	errno = error;
	return !error || cannot_read(walk, name, failure);
}

static bool visit(const struct walk *walk, const char *name, struct list *pending,
		  struct list *names, struct failure *failure)
{
	AUTO_FREE char *path = join_path(walk->path, name);
	AUTO_CLOSE int fd = open_below(walk->top, name, O_PATH);
	AUTO_LIST struct list tags = { 0 };
	struct stat file;

	if (fd < 0) {
		if (find_tags_in_overlay(walk->top, name, &tags) &&
		    !walk->admit(walk->context, &tags, failure))
			return false;
		fd = open_below(walk->top, name, O_PATH);
	}
	if (fd < 0 || fstat(fd, &file) < 0)
		return cannot_read(walk, name, failure);
	if (strlen(name) > MAX_NAME_LENGTH)
		return fail_with(failure, TROUBLE_CONTENTS,
				 "the name '%.200s...' is longer than %d bytes", name,
				 MAX_NAME_LENGTH);
	if (!check_type(file.st_mode, path, failure))
		return false;
	if (S_ISDIR(file.st_mode))
		return read_folder(walk, name, fd, pending, failure);
	if (names->count == walk->most_files)
		return fail_with(failure, TROUBLE_CONTENTS, "%s has more than %zu files",
				 walk->path, walk->most_files);
	list_add(names, name);
	return true;
}

bool walk_tree(const struct walk *walk, struct list *names, struct failure *failure)
{
	AUTO_LIST struct list pending = { 0 };

	if (!read_folder(walk, "", walk->top, &pending, failure))
		return false;
	for (size_t i = 0; i < pending.count; i++)
		if (!visit(walk, pending.items[i], &pending, names, failure))
			return false;
	list_sort(names);
	return true;
}
