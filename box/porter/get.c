// SPDX-License-Identifier: Apache-2.0
/* Showing the host what is in the box. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "box/porter/porter.h"

/* With a link's target as its content. */
static void describe(int folder, const char *name, const struct stat *file, const char *path)
{
	struct entry entry = entry_of(file);
	char target[PATH_MAX];

	if (S_ISLNK(file->st_mode) && entry.ctime) {
		ssize_t size = readlinkat(folder, name, target, sizeof(target));

		entry.size = size < 0 ? 0 : (uint64_t)size;
		entry.status = size < 0 ? errno : 0;
	}
	entry_write(entry, path);
	if (S_ISLNK(file->st_mode))
		content_write(target, entry.size);
}

/* `start` is the path of the working folder that the walk began in. */
static void visit(FTS *tree, FTSENT *node, const char *start)
{
	char path[PATH_MAX];
	bool fits =
		(size_t)snprintf(path, sizeof(path), "%s%s", start, node->fts_path) < sizeof(path);
	bool failed =
		node->fts_info == FTS_NS || node->fts_info == FTS_DNR || node->fts_info == FTS_ERR;

	if (node->fts_info == FTS_DP || (failed && node->fts_errno == ENOENT))
		return;
	if (!fits)
		*strrchr(path, '/') = '\0';
	if (failed || !fits)
		entry_write((struct entry){ .status = fits ? node->fts_errno : ENAMETOOLONG },
			    path);
	else
		describe(AT_FDCWD, node->fts_accpath, node->fts_statp, path);
	if (failed || !fits || !node->fts_statp->st_ctime)
		fts_set(tree, node, FTS_SKIP);
}

void scan(const char *path)
{
	char start[PATH_MAX];
	const char *name;
	int folder = folder_of(path, &name);
	FTSENT *node;
	FTS *tree;

	if (folder < 0 || fchdir(folder) < 0) {
		if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
			entry_write((struct entry){ .status = errno }, path);
		return;
	}
	snprintf(start, sizeof(start), "%.*s", (int)(name - path), path);
	tree = fts_open((char *[]){ (char *)name, NULL }, FTS_PHYSICAL, NULL);
	must(tree ? 0 : -1, "look through the files");
	while ((node = fts_read(tree)))
		visit(tree, node, start);
	must(errno ? -1 : 0, "look through the files");
	fts_close(tree);
}

void send_file(int fd)
{
	static char chunk[CHUNK_SIZE];
	struct stat file;

	must(fstat(fd, &file), "look at a file");
	entry_write(entry_of(&file), "");
	for (uint64_t left = entry_of(&file).size; left;) {
		size_t length = MIN(left, sizeof(chunk));
		size_t count = (size_t)must(read(fd, chunk, length), "read a file");

		/* If it has shrunk meanwhile, a later publish will not find what is shown. */
		memset(chunk + count, 0, length - count);
		content_write(chunk, length);
		left -= length;
	}
	close(fd);
}

static int get(const char *path, bool with_content)
{
	const char *name;
	int folder = folder_of(path, &name), fd;
	struct stat file;

	if (folder < 0 || fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	if (!with_content) {
		entry_write(entry_of(&file), "");
		return 0;
	}
	if (!S_ISREG(file.st_mode) || !file.st_ctime) {
		describe(folder, name, &file, "");
		return 0;
	}
	fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return -1;
	send_file(fd);
	return 0;
}

void get_entries(void)
{
	char path[PATH_MAX];
	struct entry wanted;

	while (entry_read(&wanted, path))
		if (get(path, wanted.status != GET_NO_CONTENT) < 0)
			entry_write((struct entry){ .status = errno }, "");
}
