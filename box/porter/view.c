// SPDX-License-Identifier: Apache-2.0
/*
 * A run may not write to a tree that lacks one of its tags. So it sees such trees through an
 * overlay, whose layer is kept for its label, as `citadel run --isolate` does for the home folder.
 *
 * Two overlays on one layer would not see each other's changes, so runs at the same time share a
 * mount namespace. Each leaves a process in it that holds a lock, by which the next finds it.
 */
#include <citadel/citadel.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "box/porter/porter.h"

#define VIEW PRIVATE "/view"
#define MAX_WARNINGS 10

void layer_make(const struct orders *orders)
{
	const struct citadel_change change = { .size = sizeof(change), .secrecy = orders->tags };
	int fd;

	if (mkdir(orders->layer, 0700) < 0 && errno != EEXIST)
		err(ISOLATE_FAILED, "cannot make the layer");
	fd = must(open_plainly(AT_FDCWD, orders->layer), "open the layer");
	if (citadel_change_fd(fd, &change, 0, NULL) < 0)
		errx(ISOLATE_FAILED, "cannot label the layer: %s", citadel_reason());
	close(fd);
}

/* Returns false if no run is using the layer. */
static bool join(int users, bool fresh)
{
	for (;;) {
		struct flock lock = { .l_type = F_WRLCK };
		int holder, joined;

		must(fcntl(users, F_GETLK, &lock), "look for other runs");
		if (lock.l_type == F_UNLCK)
			return false;
		if (fresh)
			errx(ISOLATE_FAILED, "--fresh: another run is using the layer");
		holder = pidfd_open(lock.l_pid, 0);
		joined = holder < 0 ? -1 : setns(holder, CLONE_NEWNS);
		if (joined < 0 && errno != ESRCH)
			err(ISOLATE_FAILED, "cannot join another run");
		if (holder >= 0)
			close(holder);
		if (joined == 0)
			return true;
	}
}

/* It enters each folder, since a job can make paths that are too long to name. */
static void empty_layer(void)
{
	FTS *tree = fts_open((char *[]){ "upper", NULL }, FTS_PHYSICAL, NULL);
	const FTSENT *node;

	while (tree && (node = fts_read(tree)))
		if (node->fts_info != FTS_D && remove(node->fts_accpath) < 0 && errno != ENOENT)
			err(ISOLATE_FAILED, "cannot empty the layer");
	if (!tree || fts_close(tree) < 0 || access("upper", F_OK) == 0)
		errx(ISOLATE_FAILED, "cannot empty the layer");
}

static void make_view(const struct orders *orders)
{
	int view;

	if (orders->fresh)
		empty_layer();
	for (const char *const *name = (const char *[]){ "upper", "work", NULL }; *name; name++)
		if (mkdir(*name, 0755) < 0 && errno != EEXIST)
			err(ISOLATE_FAILED, "cannot make the layer");
	must(unshare(CLONE_NEWNS), "make a mount namespace");
	mount_place(mount_new("overlay",
			      (const char *[]){ "lowerdir", "/", "upperdir", "upper", "workdir",
						"work", "userxattr", NULL, "index", "off", NULL }),
		    VIEW);
	view = must(open_plainly(AT_FDCWD, VIEW), "open the overlay");
	for (const char *const *tree = orders->trees; *tree; tree++) {
		int fd = must(open_plainly(view, *tree + 1), "find a tree in the overlay");

		mount_place(mount_copy(fd, false), *tree);
		close(fd);
	}
	close(view);
}

/* The lock ends with this process, whatever that goes on to execute. */
static void leave_holder(int users)
{
	struct pollfd parent = { must(pidfd_open(getpid(), 0), "watch this process"), POLLIN, 0 };
	int ready[2];
	char byte;

	must(pipe2(ready, O_CLOEXEC), "make a pipe");
	/* Twice, so that what this process executes has no child that it did not make. */
	if (must(fork(), "start a process") == 0) {
		if (must(fork(), "start a process"))
			_exit(0);
		must(setsid(), "start a session");
		must(fcntl(users, F_SETLK, &(struct flock){ .l_type = F_RDLCK }), "lock the layer");
		close_range(STDIN_FILENO, STDERR_FILENO, 0);
		_exit(write(ready[1], "", 1) < 0 || poll(&parent, 1, -1) < 0);
	}
	close(ready[1]);
	if (read(ready[0], &byte, 1) != 1 || wait(NULL) < 0)
		errx(ISOLATE_FAILED, "cannot lock the layer");
}

void view_enter(const struct orders *orders)
{
	int layer = must(open(orders->layer, O_RDONLY | O_CLOEXEC), "open the layer");
	int users =
		must(openat(layer, "users", O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open the layer");

	must(flock(layer, LOCK_EX), "lock the layer");
	must(fchdir(layer), "enter the layer");
	if (!join(users, orders->fresh))
		make_view(orders);
	must(chdir("/"), "leave the layer");
	leave_holder(users);
	must(flock(layer, LOCK_UN), "unlock the layer");
}

/* A job chose the name. */
static void warn_of(const char *path)
{
	char shown[4 * PATH_MAX], *end = shown;

	for (const unsigned char *at = (const unsigned char *)path; *at; at++)
		end += snprintf(end, sizeof("\\xff"), *at < ' ' || *at > '~' ? "\\x%02x" : "%c",
				*at);
	warnx("warning: %s has changed, but an earlier run with these tags replaced or removed it, "
	      "and this one sees that; --fresh drops all such changes",
	      shown);
}

/* Whether what is in the folder below shows through this one of the layer's. */
static bool is_merged(const FTSENT *node, const struct stat *below)
{
	return node->fts_info == FTS_D && S_ISDIR(below->st_mode) &&
	       lgetxattr(node->fts_path, "user.overlay.opaque", NULL, 0) < 0;
}

void layer_warn(const struct orders *orders)
{
	char upper[PATH_MAX];
	size_t length = (size_t)snprintf(upper, sizeof(upper), "%s/upper", orders->layer);
	FTS *tree = fts_open((char *[]){ upper, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	FTSENT *node;

	for (int count = 0; tree && count < MAX_WARNINGS && (node = fts_read(tree));) {
		const char *path = node->fts_path + length;
		struct stat below;
		bool is_below;

		if (!node->fts_level || node->fts_info == FTS_DP || node->fts_info == FTS_NS)
			continue;
		/* It also fails for a path of PATH_MAX or more. */
		is_below = lstat(path, &below) == 0;
		if (is_below && is_merged(node, &below))
			continue;
		fts_set(tree, node, FTS_SKIP);
		if (is_below && entry_of(&below).ctime > entry_of(node->fts_statp).ctime) {
			warn_of(path);
			count++;
		}
	}
	if (tree)
		fts_close(tree);
}
