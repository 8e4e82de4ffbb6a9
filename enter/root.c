// SPDX-License-Identifier: Apache-2.0
/* The labelled view of a container: its image under a labelled layer, with the same mounts in it.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enter/enter.h"

#define MAX_MOUNTS 1024

static int new_overlay(void)
{
	/* A labelled process cannot set the trusted xattrs that overlayfs tries out by default. */
	static const char *const options[][2] = {
		{ "lowerdir", "/" },
		{ "upperdir", ENTER_LAYER "/upper" },
		{ "workdir", ENTER_LAYER "/work" },
		{ "userxattr", NULL },
	};
	int context = must(fsopen("overlay", FSOPEN_CLOEXEC), "make an overlay");

	if ((mkdir(ENTER_LAYER "/upper", 0755) < 0 && errno != EEXIST) ||
	    (mkdir(ENTER_LAYER "/work", 0700) < 0 && errno != EEXIST))
		err(ENTER_FAILED, "cannot make the layer");
	for (size_t i = 0; i < sizeof(options) / sizeof(*options); i++)
		must(fsconfig(context, options[i][1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
			      options[i][0], options[i][1], 0),
		     "set up the overlay");
	must(fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0), "put a layer over the image");
	return must(fsmount(context, FSMOUNT_CLOEXEC, 0), "mount the overlay");
}

static bool is_below(const char *path, const char *top)
{
	size_t length = strlen(top);

	return strncmp(path, top, length) == 0 && (path[length] == '/' || !path[length]);
}

/* The mounts that are on the one at `top` itself. Each takes along those that are on it. */
static size_t list_mounts(const char *top, char **paths)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	size_t count = 0;

	must(table ? 0 : -1, "list the mounts");
	while ((mount = getmntent(table))) {
		bool covered =
			!is_below(mount->mnt_dir, top) || strlen(mount->mnt_dir) <= strlen(top) + 1;

		for (size_t i = 0; i < count && !covered; i++)
			covered = is_below(mount->mnt_dir, paths[i]);
		if (covered)
			continue;
		if (count == MAX_MOUNTS || !(paths[count++] = strdup(mount->mnt_dir)))
			errx(ENTER_FAILED, "the container has more than %d mounts", MAX_MOUNTS);
	}
	endmntent(table);
	return count;
}

static void pivot_to_overlay(void)
{
	static char *paths[MAX_MOUNTS];
	size_t count = list_mounts("", paths);
	int root = new_overlay();

	/* This process goes on seeing the old root, which the overlay now covers. */
	must(move_mount(root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH), "attach the overlay");
	for (size_t i = 0; i < count; i++)
		if (move_mount(AT_FDCWD, paths[i], root, paths[i] + 1, 0) < 0)
			err(ENTER_FAILED, "cannot move %s", paths[i]);
	must(fchdir(root), "enter the overlay");
	must(syscall(SYS_pivot_root, ".", "."), "change the root");
	must(umount2(".", MNT_DETACH), "leave the old root");
}

/* `from` is relative to the folder `covered`, and `to` is the same place in what covers that. */
static void bring_up(int covered, const char *from, char *to)
{
	struct stat mounted;

	for (char *slash = to; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(to, 0755);
	}
	if (fstatat(covered, from, &mounted, 0) < 0 ||
	    (S_ISDIR(mounted.st_mode) ? mkdir(to, 0755) : mknod(to, S_IFREG | 0644, 0)) < 0 ||
	    move_mount(covered, from, AT_FDCWD, to, 0) < 0)
		err(ENTER_FAILED, "cannot move %s", to);
}

/* With the size, mode and restrictions of the one that it covers, and the mounts that are on that.
 */
static void cover_with_tmpfs(const char *path)
{
	static char *paths[MAX_MOUNTS];
	size_t count = list_mounts(path, paths);
	int covered = open(path, O_PATH | O_CLOEXEC);
	char options[sizeof("mode=7777,size=18446744073709551615")];
	struct statvfs system;
	struct stat folder;

	if (stat(path, &folder) < 0 || statvfs(path, &system) < 0)
		err(ENTER_FAILED, "cannot look at %s", path);
	snprintf(options, sizeof(options), "mode=%o,size=%lu", folder.st_mode & 07777,
		 system.f_blocks * system.f_frsize);
	if (mount("tmpfs", path, "tmpfs", system.f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC),
		  options) < 0)
		err(ENTER_FAILED, "cannot mount a labelled %s", path);
	for (size_t i = 0; i < count; i++)
		bring_up(covered, paths[i] + strlen(path) + 1, paths[i]);
}

static void make_network(void)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd;

	must(unshare(CLONE_NEWNET), "make a network");
	fd = must(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket");
	must(ioctl(fd, SIOCSIFFLAGS, &loopback), "bring up the loopback device");
}

void root_make(const struct options *options)
{
	must(unshare(CLONE_NEWNS), "make a mount namespace");
	if (!options->read_only)
		pivot_to_overlay();
	must(umount2(ENTER_SHARE, MNT_DETACH), "hide " ENTER_SHARE);
	for (size_t i = 0; i < options->tmpfs_count; i++)
		cover_with_tmpfs(options->tmpfs[i]);
	if (options->network)
		make_network();
}

void root_join(int pidfd)
{
	/* A network that is not labelled is this process's already, and cannot be entered. */
	if (setns(pidfd, CLONE_NEWNET) < 0 && errno != EPERM)
		err(ENTER_FAILED, "cannot join the container's network");
	must(setns(pidfd, CLONE_NEWNS), "join the container's files");
}
