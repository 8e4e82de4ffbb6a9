// SPDX-License-Identifier: Apache-2.0
/* The files that a command is given under its label: TMPDIR, and that of --output. */
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/run/run.h"
#include "cli/util/child.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

static char *make_directory_in(const char *parent)
{
	char *path = format("%s/citadel-XXXXXX", parent);

	if (!mkdtemp(path))
		replace(&path, NULL);
	return path;
}

int tmpdir_make(struct run *run)
{
	const char *parent = getenv("TMPDIR");
	AUTO_CLOSE int fd = -1;

	if (parent && parent[0] == '/')
		run->tmpdir = make_directory_in(parent);
	if (!run->tmpdir)
		run->tmpdir = make_directory_in("/tmp");
	if (!run->tmpdir) {
		complain("warning: cannot make a labelled TMPDIR in /tmp: %m");
		return 0;
	}
	fd = open(run->tmpdir, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return complain("cannot open %s: %m", run->tmpdir);
	return give_label(run, fd, run->tmpdir);
}

/* It gets its name last, so that nobody finds it without its label. */
int make_labelled(const struct run *run, const char *folder)
{
	AUTO_FREE char *draft = format("%s.XXXXXX", folder);
	AUTO_CLOSE int fd = -1;
	int error;

	if (!mkdtemp(draft))
		return -1;
	fd = open(draft, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd >= 0 && give_label(run, fd, folder) == 0 &&
	    renameat2(AT_FDCWD, draft, AT_FDCWD, folder, RENAME_NOREPLACE) == 0)
		return 0;
	error = errno;
	rmdir(draft);
	errno = error;
	return error == EEXIST ? 0 : -1;
}

struct removal {
	const struct run *run;
	const char *folder;
};

/*
 * Runs with the command's own label and privileges, so whatever the command left there can trick it
 * into nothing that the command could not have done itself.
 */
static int empty_folder(const void *argument)
{
	const struct removal *removal = argument;
	char *roots[] = { (char *)removal->folder, NULL };
	const FTSENT *entry;
	FTS *tree;

	if (chdir("/") < 0 || take_label(removal->run) < 0)
		return EXIT_FAILURE;
	tree = fts_open(roots, FTS_PHYSICAL | FTS_XDEV, NULL);
	if (!tree)
		return EXIT_FAILURE;
	while ((entry = fts_read(tree))) {
		if (entry->fts_info == FTS_D && (entry->fts_statp->st_mode & 0700) != 0700)
			chmod(entry->fts_accpath, 0700);
		else if (entry->fts_info != FTS_D && entry->fts_level > FTS_ROOTLEVEL)
			remove(entry->fts_accpath);
	}
	fts_close(tree);
	return EXIT_SUCCESS;
}

int remove_labelled(const struct run *run, const char *folder)
{
	if (rmdir(folder) == 0 || errno == ENOENT)
		return 0;
	in_child(empty_folder, &(struct removal){ run, folder });
	return rmdir(folder) == 0 || errno == ENOENT ? 0 : -1;
}

void tmpdir_remove(const struct run *run)
{
	if (run->tmpdir && remove_labelled(run, run->tmpdir) < 0)
		complain("warning: cannot remove %s: %m", run->tmpdir);
}

/* Nothing is lost or exposed by labelling such a file, as mktemp(1) makes them. */
static bool is_blank(int fd)
{
	AUTO_RESULT struct citadel_label *label = NULL;
	struct stat file;

	return citadel_label_fd(fd, &label) == 0 && !label->secrecy[0] && !label->integrity[0] &&
	       fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size == 0;
}

int output_prepare(const struct run *run)
{
	const char *path = run->arguments->output;
	/* Unlike open(), this leaves the file closed, as it must be to change label. */
	bool created = mknod(path, S_IFREG | 0666, 0) == 0;
	AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC | (created ? O_NOFOLLOW : 0));

	/* The child creates the file if it is in a labelled directory, and checks any other. */
	if (fd < 0 || (!created && !is_blank(fd)) || give_label(run, fd, path) == 0)
		return 0;
	if (created)
		unlink(path);
	return -1;
}

static int check_output(int fd)
{
	AUTO_RESULT struct citadel_label *own = NULL, *label = NULL;
	struct stat file;

	if (citadel_label_self(&own) < 0 || citadel_label_fd(fd, &label) < 0)
		return -1;
	if (fstat(fd, &file) == 0 && !S_ISREG(file.st_mode))
		errno = EINVAL;
	else if (!same_items(own->secrecy, label->secrecy) ||
		 !same_items(own->integrity, label->integrity))
		errno = EXDEV;
	else
		return 0;
	return -1;
}

int output_attach(int base, const char *path)
{
	AUTO_CLOSE int found = openat(base, path, O_PATH | O_CLOEXEC);
	AUTO_CLOSE int fd = -1;

	/* Checked before it is opened, for the better message, and after, in case it was swapped.
	 */
	if (found < 0 ? errno != ENOENT : check_output(found) < 0)
		return -1;
	fd = openat(base, path,
		    O_WRONLY | O_NOCTTY | O_CLOEXEC | (found < 0 ? O_CREAT | O_EXCL : 0), 0666);
	if (fd < 0 || check_output(fd) < 0 || ftruncate(fd, 0) < 0)
		return -1;
	return dup2(fd, STDOUT_FILENO) < 0 || dup2(fd, STDERR_FILENO) < 0 ? -1 : 0;
}
