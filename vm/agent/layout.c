// SPDX-License-Identifier: Apache-2.0
/*
 * Follows /plan, which citadel_vm/plan.py puts in the initramfs: a list of steps, each of five
 * NUL-terminated fields, that leaves the guest's tree under /new.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent.h"

enum field {
	VERB,
	PATH,
	FIRST,
	SECOND,
	THIRD,
	FIELD_COUNT,
};

static int make_folder(const char *path, const char *mode, const char *owner, const char *group)
{
	if (mkdir(path, 0) && errno != EEXIST)
		return -1;
	return chown(path, strtoul(owner, NULL, 10), strtoul(group, NULL, 10)) ||
	       chmod(path, strtoul(mode, NULL, 8));
}

/* The host goes on running, so a file that it listed may be gone by now. */
static int bind_path(const char *path, const char *source)
{
	struct stat status;

	if (stat(source, &status))
		return errno == ENOENT ? 0 : -1;
	if (access(path, F_OK) &&
	    (S_ISDIR(status.st_mode) ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0)))
		return -1;
	return mount(source, path, NULL, MS_BIND, NULL);
}

/* `text` is as for setcap(8). */
static int give_capabilities(const char *path, const char *text)
{
	cap_t set = cap_from_text(text);
	int failed = !set || chmod(path, 0755) || cap_set_file(path, set);

	cap_free(set);
	return failed;
}

/* A hardened guest refuses some, and boots without them. */
static int load_module(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || (syscall(SYS_finit_module, fd, "", 0) && errno != EPERM))
		return -1;
	return close(fd) || unlink(path);
}

static int take_step(char *const step[FIELD_COUNT])
{
	if (!strcmp(step[VERB], "module"))
		return load_module(step[PATH]);
	if (!strcmp(step[VERB], "folder"))
		return make_folder(step[PATH], step[FIRST], step[SECOND], step[THIRD]);
	if (!strcmp(step[VERB], "mount"))
		return mount(step[FIRST], step[PATH], step[SECOND], 0, step[THIRD]);
	if (!strcmp(step[VERB], "mount-read-only"))
		return mount(step[FIRST], step[PATH], step[SECOND], MS_RDONLY, step[THIRD]);
	if (!strcmp(step[VERB], "restrict"))
		return mount(NULL, step[PATH], NULL,
			     MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV | MS_RDONLY, NULL);
	if (!strcmp(step[VERB], "bind"))
		return bind_path(step[PATH], step[FIRST]);
	if (!strcmp(step[VERB], "capabilities"))
		return give_capabilities(step[PATH], step[FIRST]);
	if (!strcmp(step[VERB], "clear"))
		return remove(step[PATH]) && errno != ENOENT && errno != ENOTDIR &&
		       errno != ENOTEMPTY;
	if (!strcmp(step[VERB], "link"))
		return (unlink(step[PATH]) && errno != ENOENT) || symlink(step[FIRST], step[PATH]);
	errno = EINVAL;
	return -1;
}

static bool read_step(FILE *plan, char *step[FIELD_COUNT], size_t sizes[FIELD_COUNT])
{
	for (int i = 0; i < FIELD_COUNT; i++)
		if (getdelim(&step[i], &sizes[i], '\0', plan) < 0)
			return false;
	return true;
}

void enter_layout(void)
{
	FILE *plan = fopen("/plan", "re");
	char *step[FIELD_COUNT] = { 0 };
	size_t sizes[FIELD_COUNT] = { 0 };

	if (!plan)
		die("cannot open /plan");
	while (read_step(plan, step, sizes))
		if (take_step(step))
			die("%s %s %s", step[VERB], step[PATH], step[FIRST]);
	for (int i = 0; i < FIELD_COUNT; i++)
		free(step[i]);
	fclose(plan);

	/* After a chroot alone, the kernel would refuse to make user namespaces. */
	if (chdir("/new") || mount(".", "/", NULL, MS_MOVE, NULL) || chroot(".") || chdir("/"))
		die("cannot switch to the new root");
}
