// SPDX-License-Identifier: Apache-2.0
/*
 * usage: landlock [-r FOLDER]... [-w FOLDER]... [-p PORT]... COMMAND...
 *
 * Runs a command that may read and execute only in these folders, write only in those, and bind and
 * connect only to these TCP ports.
 */
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "perf/guest/bench.h"

/* Version 5 of the interface, which is newer than Debian 12's headers. */
#define ALL_FILE_ACCESS ((1 << 16) - 1)
#define BIND_AND_CONNECT 3
#define RULE_NET_PORT 2

#define READING \
	(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)

static void allow_folder(int ruleset, const char *path, uint64_t access)
{
	struct landlock_path_beneath_attr rule = { access, MUST(open(path, O_PATH)) };

	MUST(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0));
	close(rule.parent_fd);
}

static void allow_port(int ruleset, uint64_t port)
{
	const uint64_t rule[] = { BIND_AND_CONNECT, port };

	MUST(syscall(SYS_landlock_add_rule, ruleset, RULE_NET_PORT, rule, 0));
}

int main(int argc, char **argv)
{
	const uint64_t handled[] = { ALL_FILE_ACCESS, BIND_AND_CONNECT };
	int ruleset = MUST(syscall(SYS_landlock_create_ruleset, handled, sizeof(handled), 0));
	int option;

	while ((option = getopt(argc, argv, "+r:w:p:")) > 0 && option != '?') {
		if (option == 'p')
			allow_port(ruleset, number(optarg));
		else
			allow_folder(ruleset, optarg, option == 'r' ? READING : ALL_FILE_ACCESS);
	}
	if (option == '?' || optind == argc)
		errx(2, "usage: landlock [-r FOLDER]... [-w FOLDER]... [-p PORT]... COMMAND...");
	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	MUST(syscall(SYS_landlock_restrict_self, ruleset, 0));
	execvp(argv[optind], argv + optind);
	err(127, "%s", argv[optind]);
}
