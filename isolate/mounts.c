// SPDX-License-Identifier: Apache-2.0
/* Making mounts and putting them in place. None of them honours setuid bits or devices. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "isolate/isolate.h"

#define RESTRICTIONS (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

int open_resolving(int directory, const char *path, int flags, unsigned int resolve)
{
	struct open_how how = { .flags = (unsigned int)flags | O_CLOEXEC, .resolve = resolve };

	return (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));
}

int open_plainly(int directory, const char *path)
{
	return open_resolving(directory, path, O_PATH, RESOLVE_NO_SYMLINKS);
}

int mount_new(const char *type, const char *const *options)
{
	int context, mount = -1, result;

	privileges_raise();
	result = context = fsopen(type, FSOPEN_CLOEXEC);
	for (; result >= 0 && options[0]; options += 2)
		result = fsconfig(context, options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
				  options[0], options[1], 0);
	if (result >= 0 && fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		mount = fsmount(context, FSMOUNT_CLOEXEC, RESTRICTIONS);
	if (mount < 0)
		err(ISOLATE_FAILED, "cannot make a file system of the type %s", type);
	privileges_lower();
	close(context);
	return mount;
}

int mount_copy(int fd, bool recursive)
{
	struct mount_attr attributes = { .attr_set = RESTRICTIONS };
	unsigned int flags = AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0);
	int mount;

	privileges_raise();
	mount = must(open_tree(fd, "", flags | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC),
		     "copy a mount");
	must(mount_setattr(mount, "", flags, &attributes, sizeof(attributes)), "restrict a mount");
	privileges_lower();
	return mount;
}

static int make_path(const char *path, bool is_directory)
{
	char *copy = strdup(path), *rest = copy;
	int at = copy ? open_plainly(AT_FDCWD, "/") : -1;

	while (at >= 0 && rest) {
		const char *name = strsep(&rest, "/");
		int next = open_plainly(at, *name ? name : ".");

		if (next < 0 && errno == ENOENT &&
		    (rest || is_directory ? mkdirat(at, name, 0755)
					  : mknodat(at, name, S_IFREG | 0644, 0)) == 0)
			next = open_plainly(at, name);
		close(at);
		at = next;
	}
	free(copy);
	return at;
}

void mount_place(int mount, const char *path)
{
	int target = open_plainly(AT_FDCWD, path);
	struct stat root;

	/* A root that the caller may not read is still a directory or not. */
	if (target < 0 && fstat(mount, &root) == 0)
		target = make_path(path, S_ISDIR(root.st_mode));
	must(target, "make a mount point");
	privileges_raise();
	must(move_mount(mount, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
	     "attach a mount");
	privileges_lower();
	close(target);
	close(mount);
}
