/* SPDX-License-Identifier: Apache-2.0 */
/* The commands, and the command line as they see it. */
#ifndef CITADEL_CLI_COMMANDS_H
#define CITADEL_CLI_COMMANDS_H

#include <stdlib.h>

#include "cli/base.h"

#define DEFAULT_STATE "/var/lib/citadel"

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
	bool unverified, unlabelled, follow, verify, public_key, dry_run, dot, rows, all, check;
	/* NULL unless given. */
	const char *key, *monitor, *output, *count, *state, *nonce, *evidence, *order, *new_key;
	const char *user, *tag, *since, *export, *from, *expires, *sha256;
	const char *policy, *program, *token, *at, *after;
	struct list secrecy, integrity, add, remove, kinds, old_keys, groups, tags, file_tags;
};

/* Says what is wrong with the command line and where the help is. Returns EXIT_USAGE. */
int wrong_usage(const char *command, const char *pattern, ...) PRINTF(2);

static inline const char *state_folder(const struct arguments *arguments)
{
	return arguments->state ? arguments->state : DEFAULT_STATE;
}

/* For the outcome of a helper that returns 0, or complains and returns -1. */
static inline int exit_status(int outcome)
{
	return outcome < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Each returns the exit status. */
int command_init(const struct arguments *arguments);
int command_check(const struct arguments *arguments);
int command_sign(const struct arguments *arguments);
int command_apply(const struct arguments *arguments);
int command_policy(const struct arguments *arguments);
int command_run(const struct arguments *arguments);
int command_label(const struct arguments *arguments);
int command_ls(const struct arguments *arguments);
int command_ps(const struct arguments *arguments);
int command_status(const struct arguments *arguments);
int command_why(const struct arguments *arguments);
int command_flows(const struct arguments *arguments);
int command_log(const struct arguments *arguments);
int command_attest(const struct arguments *arguments);
int command_recover(const struct arguments *arguments);
int command_rotate(const struct arguments *arguments);
int command_repair(const struct arguments *arguments);
int command_tag(const struct arguments *arguments);
int command_token(const struct arguments *arguments);
int command_publish(const struct arguments *arguments);

#endif
