/* SPDX-License-Identifier: Apache-2.0 */
/* The parts of `citadel run`. Unless it says otherwise, each returns 0, or complains and returns
 * -1. */
#ifndef CITADEL_CLI_RUN_RUN_H
#define CITADEL_CLI_RUN_RUN_H

#include <citadel/citadel.h>
#include <signal.h>

#include "cli/util/arguments.h"
#include "cli/util/list.h"
#include "client-lib/tools.h"

/* What the command inherits from `citadel run` as it was started. */
struct heritage {
	sigset_t mask;
	struct sigaction on_child;
	/* The process that the command must not outlive. */
	pid_t parent;
};

#define MAX_PORTS 64

/* Those of --listen. */
struct ports {
	size_t count;
	uint16_t numbers[MAX_PORTS];
	int fds[MAX_PORTS];
};

struct run {
	const struct arguments *arguments;
	/* The command's whole label: the caller's own, and the tags asked for. */
	struct list secrecy, integrity;
	/* The directory made for TMPDIR, or NULL. */
	char *tmpdir;
	struct heritage heritage;
	/* For --isolate. As in isolate/protocol.h, the layer and what is kept in place. */
	char *home, *layer;
	struct list kept;
	struct ports ports;
};

void run_free(struct run *run);

#define AUTO_RUN __attribute__((cleanup(run_free)))

/* label.c */

/* Gives the calling process, which must be a child, the command's label for good. */
int take_label(const struct run *run);
/* Gives it to a file, open with O_PATH, that `name` describes. */
int give_label(const struct run *run, int fd, const char *name);
/* Fails if the label cannot be had, and warns if the command will not be able to print. */
int try_label(const struct run *run);

/* Adds the tags of a file to the run's. */
int adopt_label(struct run *run, const char *path);
/* Whether a file has exactly these tags. Not if its label cannot be read. */
bool has_label(const struct run *run, const char *path);

/* failure.c */

/* What can fail in the child. */
enum step {
	/* It was not yet labelled, and has said why itself. */
	STEP_SAID,
	/* For --isolate, a port of --listen. */
	STEP_NET,
	STEP_CAPABILITIES,
	STEP_OUTPUT,
	STEP_CHDIR,
	STEP_EXEC,
	STEP_COUNT
};

/* The status for the child to exit with, which holds the step and errno. */
int failure_at(enum step step);
/* Says why `command` could not be executed. Returns the status to exit with. */
int report_exec(const char *command, int error);
/* Reaps a child that has ended, and says why if it did not start the command. Gives a wait status.
 */
int reap(const struct run *run, pid_t child);

/* files.c */

/* If there is nowhere to make one, it only warns. */
int tmpdir_make(struct run *run);
void tmpdir_remove(const struct run *run);
/* Makes a folder with the run's label, unless one is there. Returns -1 with errno set. */
int make_labelled(const struct run *run, const char *folder);
/* Removes a folder that has the run's label, and all in it. Returns -1 with errno set. */
int remove_labelled(const struct run *run, const char *folder);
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

/* isolate.c */

/* Complains unless it is NULL, or a value that --network takes. */
int check_network_name(const char *name);
/* Chooses the layer, and makes it if it is new. */
int isolation_prepare(struct run *run);
/* Under the label. Returns only if the helper did not start, with errno set. */
void isolation_enter(struct run *run);
/* The helper comes back to this program with this argument, and those of isolated_main(). */
#define ISOLATED_ARGUMENT "--isolated"
/* Starts the command, and ends all its descendants when it ends. Returns the exit status. */
int isolated_main(char **arguments);

/* listen.c */

int ports_read(const struct arguments *arguments, struct ports *ports);
/* Under the label, and in the host's network. Returns -1 with errno set. */
int ports_open(struct ports *ports);
void ports_close(const struct ports *ports);

struct forwarder {
	/* -1 if there is none. */
	pid_t pid;
	int end;
};

/* Starts a process in the run that serves the ports, and closes them in this one. */
struct forwarder forwarder_start(const struct ports *ports);
/* Ends the run's other processes, and gives what they wrote a little time to be sent. */
void forwarder_finish(struct forwarder forwarder);

/* trust.c */

/* Puts `word` after any that the variable has. */
void add_to_variable(const char *variable, const char *word);

/*
 * Sets the variables by which programs trust the gateway; none, if it cannot be reached. Their
 * files are kept in the folder `cache`, or in memory if that is "" or cannot be written.
 */
void trust_gateway(const struct citadel_network *network, const char *cache, const char *label);

/* layer.c */

/* The real path of the user's home folder, or NULL if they own none. */
char *home_folder(void);
/* The folder of all the layers. */
char *layers_folder(const char *home);
/* A file's name that stands for `text`: so many hexadecimal digits of its digest. */
char *name_for(const char *text, size_t length);
char *layer_name(const struct run *run);
/* Makes the layer for the run's label. Returns -1 with errno set. */
int layer_make(const struct run *run, const char *home);
/* Adds to `run` the tags that the layer in this folder was made for. */
int layer_read(const char *folder, struct run *run);
int layer_remove(const char *folder);
/* `relative` is from the folder that this program is in. */
char *helper_path(const char *relative);

/* signals.c */

/* Blocks the signals to be forwarded, noting how things were. */
void signals_hold(struct heritage *heritage);
void signals_restore(const struct heritage *heritage);
/*
 * Forwards signals until the child ends, and leaves it to be reaped. `outermost` if this process
 * does not have the child's label.
 */
void supervise(pid_t child, bool outermost);
/* Returns the child's exit status, or dies of the same signal. */
int end_like(int wait_status);

#endif
