// SPDX-License-Identifier: Apache-2.0
/*
 * citadel-isolate: makes the namespaces of an isolated run. protocol.h says how it is called.
 *
 * It runs under the run's label, so the kernel judges all that it does, and it needs no trust to
 * keep a secret. It must only not lend its capabilities. So it covers nothing but places that its
 * caller could fill anyway, and puts nothing at a path but what was at that same path before, or
 * for /etc/hosts a part of that.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "isolate/isolate.h"

#define MAX_PLACES 8

/* What is to be mounted, in order. */
struct plan {
	struct {
		const char *path;
		int mount;
	} steps[MAX_PLACES + ISOLATE_MAX_KEPT];
	size_t count;
};

static void plan_add(struct plan *plan, const char *path, int mount)
{
	plan->steps[plan->count].path = path;
	plan->steps[plan->count++].mount = mount;
}

/* A place that is a link, as /var/tmp can be, leads to one of the others or is left alone. */
static bool belongs_to(const char *path, uid_t owner)
{
	int fd = open_plainly(AT_FDCWD, path);
	struct stat folder;
	bool found = fd >= 0 && fstat(fd, &folder) == 0 && folder.st_uid == owner;

	if (fd >= 0)
		close(fd);
	return found;
}

static void plan_empty_places(struct plan *plan)
{
	static const char *const shared[] = { ISOLATE_EMPTIED };
	static char runtime[sizeof("/run/user/4294967295")];

	for (size_t i = 0; i < sizeof(shared) / sizeof(*shared); i++)
		if (belongs_to(shared[i], 0))
			plan_add(plan, shared[i],
				 mount_new("tmpfs", (const char *[]){ "mode", "1777", "uid", "0",
								      "gid", "0", NULL }));
	if (belongs_to("/dev/mqueue", 0))
		plan_add(plan, "/dev/mqueue", mount_new("mqueue", (const char *[]){ NULL }));
	snprintf(runtime, sizeof(runtime), "/run/user/%u", getuid());
	if (belongs_to(runtime, getuid()))
		plan_add(plan, runtime,
			 mount_new("tmpfs", (const char *[]){ "mode", "700", NULL }));
}

static bool is_covered(const struct plan *plan, const char *path)
{
	for (size_t i = 0; i < plan->count; i++) {
		size_t length = strlen(plan->steps[i].path);

		if (strncmp(path, plan->steps[i].path, length) == 0 && path[length] == '/' &&
		    path[length + 1])
			return true;
	}
	return false;
}

/* With no empty, "." or ".." part, so that what seems to be below a place is below it. */
static bool is_plain(const char *path)
{
	char *real = realpath(path, NULL);
	bool plain = real && strcmp(real, path) == 0;

	free(real);
	return plain;
}

/* What the caller cannot reach now, the run does not need. */
static void plan_kept(struct plan *plan, char **paths, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		int fd = is_covered(plan, paths[i]) && is_plain(paths[i])
				 ? open_plainly(AT_FDCWD, paths[i])
				 : -1;

		if (fd >= 0) {
			plan_add(plan, paths[i], mount_copy(fd, true));
			close(fd);
		}
	}
}

static void enter_namespaces(void)
{
	privileges_raise();
	if (unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWNET) < 0)
		err(ISOLATE_FAILED, "cannot make namespaces%s",
		    errno == EPERM ? " (this program lacks its capabilities here)" : "");
	must(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL), "detach from the host's mounts");
	privileges_lower();
}

/* It holds nothing of the caller's, so that no reader of a pipe waits for it. */
__attribute__((noreturn)) static void be_init(const struct home *home, int ready)
{
	mount_place(mount_new("proc", (const char *[]){ NULL }), "/proc");
	home_joined(home);
	privileges_drop();
	/* So that the command cannot make it outlive the run, or change what other runs join. */
	must(prctl(PR_SET_DUMPABLE, 0), "keep debuggers off");
	must(prctl(PR_SET_PDEATHSIG, SIGKILL), "follow the parent");
	signal(SIGCHLD, SIG_IGN);
	must(chdir("/"), "leave the working folder");

	/* Closing any descriptor of that file would end the lock, so this one stays as it is. */
	for (int fd = 0; fd < home->users; fd++)
		if (fd != ready)
			close(fd);
	if (write(ready, "", 1) < 0)
		_exit(ISOLATE_FAILED);
	close(ready);
	close_range(home->users + 1, UINT_MAX, 0);
	for (;;)
		pause();
}

static pid_t start_init(const struct home *home)
{
	int ready[2];
	pid_t init;
	char byte;

	must(pipe2(ready, O_CLOEXEC), "make a pipe");
	privileges_raise();
	must(unshare(CLONE_NEWPID), "make a pid namespace");
	privileges_lower();
	init = must(fork(), "start a process");
	if (init == 0) {
		close(ready[0]);
		be_init(home, ready[1]);
	}
	close(ready[1]);
	if (read(ready[0], &byte, 1) != 1)
		exit(ISOLATE_FAILED);
	return init;
}

/* `network` is NULL unless it is to be shared. */
static int run(const char *network, const char *layer, int program, char **kept, size_t count,
	       char **arguments)
{
	static struct plan plan;
	struct home home = NO_HOME;
	bool routed;
	int hosts;
	char number[sizeof("2147483647")];

	enter_namespaces();
	routed = network_start();
	if (network)
		network_share(network);
	plan_empty_places(&plan);
	if (strcmp(layer, ISOLATE_NO_LAYER) != 0) {
		home = home_open(layer);
		plan_add(&plan, home.path, -1);
	}
	plan_kept(&plan, kept, count);
	for (size_t i = 0; i < plan.count; i++)
		if (plan.steps[i].mount < 0)
			plan.steps[i].mount = home_overlay(&home);
	hosts = routed ? network_hosts() : -1;
	if (hosts >= 0)
		mount_place(hosts, "/etc/hosts");
	for (size_t i = 0; i < plan.count; i++)
		mount_place(plan.steps[i].mount, plan.steps[i].path);

	snprintf(number, sizeof(number), "%d", start_init(&home));
	privileges_drop();
	must(setenv(ISOLATE_INIT_VARIABLE, number, 1), "set a variable");
	return must(fexecve(program, arguments, environ), "return to citadel");
}

int main(int argc, char **argv)
{
	bool joins = argc > 2 && strcmp(argv[1], "join") == 0;
	const char *network = joins ? argv[2] : NULL;
	int end = 4;

	if (getuid() != geteuid())
		errx(ISOLATE_FAILED, "the real and effective users differ");
	if (argc == 3 && strcmp(argv[1], "remove") == 0 &&
	    strcmp(argv[2], ISOLATE_TEMPORARY) != 0) {
		struct home home = home_open(argv[2]);

		home_remove(&home);
		free(home.path);
		return EXIT_SUCCESS;
	}
	if (joins) {
		argv++;
		argc--;
	}
	while (end < argc && strcmp(argv[end], "--") != 0)
		end++;
	if (end + 1 >= argc || end - 4 > ISOLATE_MAX_KEPT ||
	    (!joins && strcmp(argv[1], "run") != 0))
		errx(ISOLATE_FAILED, "this program is for 'citadel run --isolate' to call");
	return run(network, argv[2], (int)strtol(argv[3], NULL, 10), argv + 4, (size_t)end - 4,
		   argv + end + 1);
}
