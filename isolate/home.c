// SPDX-License-Identifier: Apache-2.0
/*
 * The overlay on the home folder.
 *
 * A layer's folder is the user's, and has the label. All that is in it is in one folder of root's,
 * which the user cannot enter. So a copy of another's setuid program is within reach only through
 * the overlay, where that bit does not count.
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "isolate/isolate.h"

#define INNER "layer"
#define FD_PATH_SIZE 64
#define MAX_DEPTH 1000

/* Those on which the caller cannot have a file seem to be root's, as with FUSE or an overlay. */
static bool is_believed(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 && isolate_can_use(system.f_type);
}

static int open_outer(const struct home *home, const char *name)
{
	char path[sizeof(ISOLATE_LAYERS) + 1 + ISOLATE_NAME_LENGTH];
	struct stat folder;
	int fd;

	if (strlen(name) != ISOLATE_NAME_LENGTH || name[strspn(name, "0123456789abcdef")])
		errx(ISOLATE_FAILED, "that is not the name of a layer");
	snprintf(path, sizeof(path), ISOLATE_LAYERS "/%s", name);
	fd = must(open_resolving(home->fd, path, O_PATH | O_DIRECTORY, RESOLVE_NO_MAGICLINKS),
		  "open the layer");
	if (!is_believed(fd))
		errx(ISOLATE_FAILED, "a layer cannot be on that type of file system");
	if (fstat(fd, &folder) < 0 || folder.st_uid != getuid())
		errx(ISOLATE_FAILED,
		     "the layer is not yours, or has another label; see 'citadel home'");
	return fd;
}

/* The very folder of that name in `parent`: no link, and nothing that is mounted there. */
static int open_folder(int parent, const char *name)
{
	return open_resolving(parent, name, O_RDONLY | O_DIRECTORY,
			      RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV | RESOLVE_BENEATH);
}

/* A directory cannot be moved here without leave to write to it, so one like this was made here. */
static int open_inner(int outer)
{
	struct stat folder;
	int fd;

	privileges_raise();
	setfsuid(0);
	if (mkdirat(outer, INNER, 0700) < 0 && errno != EEXIST)
		err(ISOLATE_FAILED, "cannot make the layer");
	setfsuid(getuid());
	privileges_raise();
	fd = must(open_folder(outer, INNER), "open the layer");
	if (fstat(fd, &folder) < 0 || folder.st_uid != 0 || folder.st_mode & 077)
		errx(ISOLATE_FAILED, "the layer has been tampered with");
	privileges_lower();
	return fd;
}

struct home home_open(const char *layer)
{
	const struct passwd *user = getpwuid(getuid());
	struct home home = NO_HOME;
	struct stat folder;

	home.path = user ? realpath(user->pw_dir, NULL) : NULL;
	home.fd = home.path ? open_plainly(AT_FDCWD, home.path) : -1;
	if (home.fd < 0 || fstat(home.fd, &folder) < 0 || folder.st_uid != getuid() ||
	    !S_ISDIR(folder.st_mode) || !home.path[1])
		errx(ISOLATE_FAILED, "the user database gives you no home folder of your own");
	if (strcmp(layer, ISOLATE_TEMPORARY) == 0)
		return home;

	home.outer = open_outer(&home, layer);
	home.layer = open_inner(home.outer);
	must(flock(home.layer, LOCK_EX), "lock the layer");
	privileges_raise();
	home.users = must(openat(home.layer, "users", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0),
			  "open the layer");
	privileges_lower();
	return home;
}

/* The init of some run that is using the layer: 0 if it is out of sight, and -1 if there is none.
 */
static pid_t find_user(const struct home *home)
{
	struct flock lock = { .l_type = F_WRLCK };

	if (home->users < 0)
		return -1;
	must(fcntl(home->users, F_GETLK, &lock), "look for other runs");
	return lock.l_type == F_UNLCK ? -1 : lock.l_pid;
}

/* In a child, since entering a mount namespace would take this process out of its chroot. */
static int copy_overlay(const struct home *home, int init)
{
	int slot = must(fcntl(init, F_DUPFD_CLOEXEC, 0), "get a descriptor");
	pid_t child = must(syscall(SYS_clone, CLONE_FILES, NULL, NULL, NULL, 0), "start a process");
	int status;

	if (child == 0) {
		int root, copy;

		privileges_raise();
		if (setns(init, CLONE_NEWNS) < 0)
			_exit(errno == ESRCH ? ISOLATE_IN_USE : must(-1, "join another run"));
		privileges_lower();
		root = must(open_plainly(AT_FDCWD, home->path), "find another run's home folder");
		copy = mount_copy(root, false);
		_exit(dup3(copy, slot, O_CLOEXEC) < 0 || close(copy) < 0 || close(root) < 0);
	}
	must(waitpid(child, &status, __WCLONE), "wait for a process");
	if (status == 0)
		return slot;
	if (!WIFEXITED(status) || WEXITSTATUS(status) != ISOLATE_IN_USE)
		exit(ISOLATE_FAILED);
	close(slot);
	return -1;
}

/* Gives the path by which overlayfs is to find it. */
static int make_folder(int layer, const char *name, char path[FD_PATH_SIZE])
{
	int fd;

	if (mkdirat(layer, name, 0700) < 0 && errno != EEXIST)
		err(ISOLATE_FAILED, "cannot make the layer");
	fd = must(open_folder(layer, name), "open the layer");
	snprintf(path, FD_PATH_SIZE, "/proc/self/fd/%d", fd);
	return fd;
}

static int new_overlay(const struct home *home)
{
	int layer = home->layer < 0 ? mount_new("tmpfs", (const char *[]){ NULL }) : home->layer;
	char lower[FD_PATH_SIZE], upper[FD_PATH_SIZE], work[FD_PATH_SIZE];
	struct stat real;

	/* Overlayfs takes only layers that are attached. This one is covered again by the caller.
	 */
	if (home->layer < 0) {
		mount_place(layer, "/tmp");
		layer = must(open_plainly(AT_FDCWD, "/tmp"), "open the layer");
	}
	must(fstat(home->fd, &real), "look at the home folder");
	privileges_raise();
	must(fchmod(make_folder(layer, "upper", upper), real.st_mode & 0777), "make the layer");
	make_folder(layer, "work", work);
	snprintf(lower, sizeof(lower), "/proc/self/fd/%d", home->fd);
	/* A labelled process cannot set the trusted xattrs that overlayfs tries out by default. */
	return mount_new("overlay",
			 (const char *[]){ "lowerdir", lower, "upperdir", upper, "workdir", work,
					   "userxattr", NULL, "index", "off", NULL });
}

int home_overlay(const struct home *home)
{
	pid_t user;

	/* Two overlays on one layer would not see each other's changes. */
	while ((user = find_user(home)) >= 0) {
		int init, overlay = -1;

		if (user == 0)
			errx(ISOLATE_FAILED, "a run in another pid namespace is using the layer");
		init = pidfd_open(user, 0);
		if (init < 0 && errno != ESRCH)
			err(ISOLATE_FAILED, "cannot join another run");
		if (init >= 0 && find_user(home) == user)
			overlay = copy_overlay(home, init);
		if (init >= 0)
			close(init);
		if (overlay >= 0)
			return overlay;
	}
	return new_overlay(home);
}

void home_joined(const struct home *home)
{
	if (home->users < 0)
		return;
	must(fcntl(home->users, F_SETLK, &(struct flock){ .l_type = F_RDLCK }), "lock the layer");
	must(flock(home->layer, LOCK_UN), "unlock the layer");
}

/*
 * The caller may have kept an overlay, and be changing the tree through it. So this goes only by
 * descriptors, one name at a time, and never up. What it cannot remove shows at the end.
 */
/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it. */
static void remove_tree(int parent, const char *name, int depth)
{
	const struct dirent *entry;
	DIR *entries;
	int fd;

	if (unlinkat(parent, name, 0) == 0)
		return;
	fd = depth ? open_folder(parent, name) : -1;
	entries = fd < 0 ? NULL : fdopendir(fd);
	while (entries && (entry = readdir(entries)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			remove_tree(fd, entry->d_name, depth - 1);
	if (entries)
		closedir(entries);
	unlinkat(parent, name, AT_REMOVEDIR);
}

void home_remove(const struct home *home)
{
	if (find_user(home) >= 0)
		errx(ISOLATE_IN_USE, "a run is using the layer");
	privileges_raise();
	remove_tree(home->layer, "upper", MAX_DEPTH);
	remove_tree(home->layer, "work", MAX_DEPTH);
	unlinkat(home->layer, "users", 0);
	privileges_drop();
	must(unlinkat(home->outer, INNER, AT_REMOVEDIR), "remove the layer");
}
