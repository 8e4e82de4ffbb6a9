// SPDX-License-Identifier: Apache-2.0
/* --private-tmp and --private-net. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/run/run.h"
#include "cli/util/arguments.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

#define CAPABILITY(number) ((uint64_t)1 << (number))
#define MAX_CAPABILITIES 64

static uint64_t effective_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[0].effective | (uint64_t)sets[1].effective << 32;
}

static uint64_t bounding_set(void)
{
	uint64_t set = 0;

	for (int number = 0; number < MAX_CAPABILITIES; number++)
		if (prctl(PR_CAPBSET_READ, number) > 0)
			set |= CAPABILITY(number);
	return set;
}

static int write_setting(const char *path, const char *value)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, value, strlen(value)) < 0)
		return complain("cannot set up a user namespace: %s: %m", path);
	return 0;
}

static int enter_user_namespace(struct namespaces *namespaces)
{
	AUTO_FREE char *uid_map = format("%u %u 1", geteuid(), geteuid());
	AUTO_FREE char *gid_map = format("%u %u 1", getegid(), getegid());

	/* A new user namespace fills the bounding set, and exec hands root all of that. */
	namespaces->own_user = true;
	namespaces->bound =
		bounding_set() & (geteuid() == 0 ? effective_capabilities() : UINT64_MAX);
	if (unshare(CLONE_NEWUSER) < 0)
		return complain("cannot make a user namespace: %m");
	if (write_setting("/proc/self/setgroups", "deny") < 0 ||
	    write_setting("/proc/self/gid_map", gid_map) < 0)
		return -1;
	return write_setting("/proc/self/uid_map", uid_map);
}

static int mount_labelled(const struct run *run, const char *path)
{
	AUTO_CLOSE int fd = -1;

	if (mount("tmpfs", path, "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777") == 0)
		fd = open(path, O_PATH | O_CLOEXEC);
	if (fd < 0)
		return complain("cannot mount a private %s: %m", path);
	return give_label(run, fd, path);
}

static int enter_private_tmp(const struct run *run)
{
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return complain("cannot make a mount namespace: %m");
	if (access("/dev/shm", F_OK) == 0 && mount_labelled(run, "/dev/shm") < 0)
		return -1;
	return mount_labelled(run, "/tmp");
}

int namespaces_prepare(const struct run *run, struct namespaces *namespaces)
{
	const struct arguments *arguments = run->arguments;
	uint64_t needed = 0;

	/* That gives all that these options do. */
	if (arguments->isolate)
		return 0;
	if (arguments->private_tmp)
		needed |= CAPABILITY(CAP_SYS_ADMIN);
	if (arguments->private_net)
		needed |= CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_NET_ADMIN);
	if ((needed & ~effective_capabilities()) && enter_user_namespace(namespaces) < 0)
		return -1;
	return arguments->private_tmp ? enter_private_tmp(run) : 0;
}

int enter_private_net(void)
{
	struct ifreq loopback = { .ifr_name = "lo" };
	AUTO_CLOSE int fd = -1;

	if (unshare(CLONE_NEWNET) < 0)
		return -1;
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || ioctl(fd, SIOCGIFFLAGS, &loopback) < 0)
		return -1;
	loopback.ifr_flags |= IFF_UP;
	return ioctl(fd, SIOCSIFFLAGS, &loopback);
}

int drop_capabilities(const struct namespaces *namespaces)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	uint64_t gained;

	if (!namespaces->own_user)
		return 0;
	gained = bounding_set() & ~namespaces->bound;
	for (int number = 0; number < MAX_CAPABILITIES; number++)
		if ((gained & CAPABILITY(number)) && prctl(PR_CAPBSET_DROP, number) < 0)
			return -1;
	return (int)syscall(SYS_capset, &header, none);
}
