/* SPDX-License-Identifier: Apache-2.0 */
/* The parts of `citadel run`. Unless it says otherwise, each returns 0, or complains and returns
 * -1. */
#ifndef CITADEL_CLI_RUN_RUN_H
#define CITADEL_CLI_RUN_RUN_H

#include <citadel/citadel.h>
#include <signal.h>

#include "cli/util/arguments.h"
#include "cli/util/list.h"

struct run {
	const struct arguments *arguments;
	/* The command's whole label: the caller's own, and the tags asked for. */
	struct list secrecy, integrity;
	/* The directory made for TMPDIR, or NULL. */
	char *tmpdir;
	/* The signal state that the command inherits. */
	sigset_t mask;
	struct sigaction on_child;
	pid_t parent;
};

/* label.c */

/* Gives the calling process, which must be a child, the command's label for good. */
int take_label(const struct run *run);
/* Gives it to a file, open with O_PATH, that `name` describes. */
int give_label(const struct run *run, int fd, const char *name);
/* Fails if the label cannot be had, and warns if the command will not be able to print. */
int try_label(const struct run *run);

/* failure.c */

/* What can fail in the child. */
enum step {
	/* It was not yet labelled, and has said why itself. */
	STEP_SAID,
	STEP_NET,
	STEP_CAPABILITIES,
	STEP_OUTPUT,
	STEP_EXEC,
	STEP_COUNT
};

/* The status for the child to exit with, which holds the step and errno. */
int failure_at(enum step step);
/* Reaps a child that has ended, and says why if it did not start the command. Gives a wait status.
 */
int reap(const struct run *run, pid_t child);

/* files.c */

/* If there is nowhere to make one, it only warns. */
int tmpdir_make(struct run *run);
void tmpdir_remove(const struct run *run);
/* Creates and labels the file of --output, unless that can only be done under the label. */
int output_prepare(const struct run *run);
/*
 * Under the label, makes `path` the standard output and error. Returns -1 with errno set and says
 * nothing: EXDEV if the file has another label, EINVAL if it is not a regular file.
 */
int output_attach(int base, const char *path);

/* namespaces.c */

struct namespaces {
	/* A user namespace was needed, which gave the process every capability inside it. */
	bool own_user;
	/* The capabilities that the command may get from exec. */
	uint64_t bound;
};

/* What must be done before the label is taken on, after which nothing can be mounted or mapped. */
int namespaces_prepare(const struct run *run, struct namespaces *namespaces);
/* What must be done afterwards. These return -1 with errno set, and say nothing. */
int enter_private_net(void);
int drop_capabilities(const struct namespaces *namespaces);

/* signals.c */

/* Blocks the signals to be forwarded, noting in `run` how things were. */
void signals_hold(struct run *run);
void signals_restore(const struct run *run);
/* Forwards signals until the child ends, and leaves it to be reaped. */
void supervise(pid_t child);
/* Returns the child's exit status, or dies of the same signal. */
int end_like(int wait_status);

#endif
