// SPDX-License-Identifier: Apache-2.0
/* citadel run. The parent keeps its label, so that it can report and clean up. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/run/run.h"
#include "cli/util/arguments.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

static bool has_own_tmp(const struct arguments *arguments)
{
	return arguments->private_tmp || arguments->isolate;
}

/* Keeps PWD true, as a shell would. */
static int enter_folder(const char *folder)
{
	AUTO_FREE char *path = NULL;

	if (chdir(folder) < 0)
		return -1;
	path = getcwd(NULL, 0);
	return path ? setenv("PWD", path, 1) : unsetenv("PWD");
}

/* In the child. Returns only if the command did not start, with what failure_at() gives. */
static int start_command(struct run *run)
{
	const struct arguments *arguments = run->arguments;
	const char *tmpdir = has_own_tmp(arguments) ? "/tmp" : run->tmpdir;
	const char *output = arguments->output;
	struct namespaces namespaces = { 0 };
	int base = AT_FDCWD;

	/* The file of --output is the caller's, even where --private-tmp is about to cover it. */
	if (output && output[0] == '/' && arguments->private_tmp) {
		base = open("/", O_PATH | O_CLOEXEC);
		output += strspn(output, "/");
	}
	if (tmpdir && setenv("TMPDIR", tmpdir, 1) < 0)
		must(NULL);
	if (namespaces_prepare(run, &namespaces) < 0 || take_label(run) < 0)
		return failure_at(STEP_SAID);
	if (arguments->isolate ? ports_open(&run->ports) < 0
			       : arguments->private_net && enter_private_net() < 0)
		return failure_at(STEP_NET);
	if (drop_capabilities(&namespaces) < 0)
		return failure_at(STEP_CAPABILITIES);
	if (output && output_attach(base, output) < 0)
		return failure_at(STEP_OUTPUT);
	if (arguments->chdir && enter_folder(arguments->chdir) < 0)
		return failure_at(STEP_CHDIR);
	/* SIGKILL is the one way of ending the command that the parent cannot forward. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != run->heritage.parent)
		return failure_at(STEP_SAID);
	if (arguments->isolate) {
		isolation_enter(run);
	} else {
		signals_restore(&run->heritage);
		execvp(arguments->operands[0], arguments->operands);
	}
	return failure_at(STEP_EXEC);
}

/* Returns the command's wait status, or -1. */
static int run_command(struct run *run)
{
	pid_t child;

	if (run->arguments->output && output_prepare(run) < 0)
		return -1;
	child = fork();
	if (child < 0)
		return complain("cannot start a process: %m");
	if (child == 0)
		_exit(start_command(run));
	supervise(child, true);
	return reap(run, child);
}

static int plan_label(struct run *run)
{
	const struct arguments *arguments = run->arguments;
	AUTO_RESULT struct citadel_label *own = NULL;

	if (citadel_label_self(&own) < 0)
		return complain_reason();
	list_add_all(&run->secrecy, own->secrecy);
	list_add_all(&run->integrity, own->integrity);
	list_add_missing(&run->secrecy, arguments->secrecy.items, own->secrecy);
	list_add_missing(&run->integrity, arguments->integrity.items, own->integrity);
	list_sort(&run->secrecy);
	list_sort(&run->integrity);
	return 0;
}

static int prepare(struct run *run)
{
	if (run->arguments->isolate)
		return isolation_prepare(run);
	return has_own_tmp(run->arguments) ? 0 : tmpdir_make(run);
}

int command_run(const struct arguments *arguments)
{
	AUTO_RUN struct run run = { .arguments = arguments };
	int status = -1;

	if (ports_read(arguments, &run.ports) < 0 || plan_label(&run) < 0)
		return EXIT_CANNOT_START;
	signals_hold(&run.heritage);
	if (try_label(&run) == 0 && prepare(&run) == 0)
		status = run_command(&run);
	tmpdir_remove(&run);
	return status < 0 ? EXIT_CANNOT_START : end_like(status);
}
