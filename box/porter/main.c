// SPDX-License-Identifier: Apache-2.0
/* The porter carries files into and out of a box, and lets runs in. See protocol.h. */
#include <citadel/citadel.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/securebits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "box/porter/porter.h"

#define EXT4_IOC_RESIZE_FS _IOW('f', 16, uint64_t)
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

static void read_orders(int argc, char **argv, struct orders *orders)
{
	size_t tags = 0, trees = 0;

	for (int option; (option = getopt(argc, argv, "+u:g:s:l:ft:")) != -1;) {
		if (option == 'u')
			orders->uid = (uid_t)strtoul(optarg, NULL, 10);
		else if (option == 'g')
			orders->gid = (gid_t)strtoul(optarg, NULL, 10);
		else if (option == 's' && tags < MAX_TAGS)
			orders->tags[tags++] = optarg;
		else if (option == 't' && trees < MAX_TREES)
			orders->trees[trees++] = optarg;
		else if (option == 'l')
			orders->layer = optarg;
		else if (option == 'f')
			orders->fresh = true;
		else
			optind = argc;
	}
	if (optind >= argc || access("/dev/citadel", F_OK) < 0)
		errx(ISOLATE_FAILED, "this program is for 'citadel box' to run inside a box");
}

static void take_label(const struct orders *orders, unsigned int flags)
{
	const struct citadel_change change = { .size = sizeof(change), .secrecy = orders->tags };

	if (orders->layer)
		layer_make(orders);
	if (orders->tags[0] && citadel_change_self(&change, flags | CITADEL_KEEP_OUTPUT, NULL) < 0)
		errx(ISOLATE_FAILED, "%s", citadel_reason());
}

/*
 * If the user is root on the host, so it is here, but with no capability. Else it could join the
 * groups that stand for other tags.
 */
static void become_user(const struct orders *orders)
{
	pid_t parent = getppid();

	must(prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED), "give up root");
	must(setgid(orders->gid), "change group");
	must(setuid(orders->uid), "change user");
	must(prctl(PR_SET_PDEATHSIG, SIGKILL), "follow the parent");
	if (getppid() != parent)
		exit(ISOLATE_FAILED);
}

/* The command is `citadel run`, which takes on the label if this does not. */
static int enter(const struct orders *orders, char **command)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		must(fchown(fd, orders->uid, orders->gid), "hand over the standard streams");
	if (orders->layer) {
		take_label(orders, CITADEL_STRIP);
		if (!orders->fresh)
			layer_warn(orders);
		view_enter(orders);
	}
	become_user(orders);
	return must(execv(command[0], command), "start the run");
}

/*
 * The last step of a run, as the user and in isolation. Until here the variables of --env are
 * wrapped, as in CITADEL_BOX_ENV0=NAME=VALUE, so that one such as LD_PRELOAD steers nothing before.
 */
static int start(char **command)
{
	for (unsigned int number = 0;; number++) {
		char wrapper[sizeof("CITADEL_BOX_ENV4294967295")], *variable;

		snprintf(wrapper, sizeof(wrapper), "CITADEL_BOX_ENV%u", number);
		variable = getenv(wrapper);
		if (!variable)
			break;
		if (unsetenv(wrapper) < 0 || putenv(variable) != 0)
			err(ISOLATE_FAILED, "cannot set a variable");
	}
	execvp(command[0], command);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE, "cannot run %s", command[0]);
}

static void grow(const char *size)
{
	int root = must(open("/", O_RDONLY), "open the disk");
	struct statfs system;
	uint64_t blocks;

	must(fstatfs(root, &system), "look at the disk");
	blocks = strtoull(size, NULL, 10) / (uint64_t)system.f_bsize;
	must(ioctl(root, EXT4_IOC_RESIZE_FS, &blocks), "grow the disk");
}

static void carry(const struct orders *orders, const char *task, char **paths)
{
	bool publishes = strcmp(task, "publish") == 0;

	take_label(orders, publishes ? 0 : CITADEL_STRIP);
	if (orders->layer && !publishes)
		view_enter(orders);
	if (publishes) {
		publish_entries(orders);
	} else if (strcmp(task, "put") == 0) {
		setfsgid(orders->gid);
		setfsuid(orders->uid);
		privileges_raise();
		put_entries();
	} else if (strcmp(task, "get") == 0) {
		get_entries();
	} else {
		for (; *paths; paths++)
			scan(*paths);
	}
}

int main(int argc, char **argv)
{
	static char input[CHUNK_SIZE], output[CHUNK_SIZE];
	static struct orders orders;
	const char *task;

	program_invocation_short_name = "citadel";
	read_orders(argc, argv, &orders);
	task = argv[optind++];
	setvbuf(stdin, input, _IOFBF, sizeof(input));
	setvbuf(stdout, output, _IOFBF, sizeof(output));
	if (strcmp(task, "enter") == 0)
		return enter(&orders, argv + optind);
	if (strcmp(task, "start") == 0 && argv[optind])
		return start(argv + optind);
	if (strcmp(task, "grow") == 0)
		grow(argv[optind]);
	else
		carry(&orders, task, argv + optind);
	return must(fflush(stdout), "write to the host");
}
