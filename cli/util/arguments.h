/* SPDX-License-Identifier: Apache-2.0 */
/* The command line as a command sees it, and the exit statuses. */
#ifndef CITADEL_CLI_UTIL_ARGUMENTS_H
#define CITADEL_CLI_UTIL_ARGUMENTS_H

#include <stdlib.h>

#include "cli/util/list.h"
#include "cli/util/memory.h"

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
	/* The whole command line, as main() has it. */
	char **words;
	/* What is not an option. It ends with NULL. */
	char **operands;
	bool json, print, recursive, dereference, no_dereference, private_tmp, private_net;
	bool ssh, isolate, quiet, undo, unverified, unlabelled, follow, verify, public_key, dry_run,
		dot, rows, all, check, needs_tpm;
	bool identity, store, list;
	bool sweep;
	bool data_key, for_rotation;
	/* NULL unless given. */
	const char *submission, *receipt, *extract;
	const char *only, *type, *network;
	const char *key, *monitor, *output, *count, *state, *nonce, *evidence, *order, *new_key;
	const char *user, *tag, *since, *export, *from, *expires, *sha256;
	const char *policy, *program, *token, *at, *after, *chdir, *tpm, *fingerprint;
	struct list secrecy, integrity, add, remove, kinds, old_keys, groups, tags, file_tags,
		listen, keep;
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

#endif
