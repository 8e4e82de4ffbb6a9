/* SPDX-License-Identifier: Apache-2.0 */
/* The commands, and the command line as they see it. */
#ifndef CITADEL_CLI_COMMANDS_H
#define CITADEL_CLI_COMMANDS_H

#include "cli/base.h"

enum {
	EXIT_USAGE = 2,
	/* Of `citadel run`, as of env(1). */
	EXIT_CANNOT_START = 125,
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127,
};

struct arguments {
	const char *command;
	/* What is not an option. It ends with NULL. */
	char **operands;
	bool json, print, recursive, dereference, no_dereference, private_tmp, private_net;
	/* NULL unless given. */
	const char *key, *monitor, *output, *count;
	struct list secrecy, integrity, add, remove;
};

/* Says what is wrong with the command line and where the help is. Returns EXIT_USAGE. */
int wrong_usage(const char *command, const char *pattern, ...) PRINTF(2);

/* Each returns the exit status. */
int command_init(const struct arguments *arguments);
int command_check(const struct arguments *arguments);
int command_sign(const struct arguments *arguments);
int command_apply(const struct arguments *arguments);
int command_policy(const struct arguments *arguments);
int command_run(const struct arguments *arguments);
int command_label(const struct arguments *arguments);
int command_ls(const struct arguments *arguments);
int command_status(const struct arguments *arguments);
int command_why(const struct arguments *arguments);

#endif
