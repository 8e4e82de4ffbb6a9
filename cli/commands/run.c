// SPDX-License-Identifier: Apache-2.0
/* citadel run. The parent keeps its label, so that it can report and clean up. */
#include <errno.h>
#include <fcntl.h>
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

/* What can fail once the child is labelled. Its note is step * ERRNO_LIMIT + errno. */
enum step {
	STEP_NET = 1,
	STEP_CAPABILITIES,
	STEP_OUTPUT,
	STEP_EXEC
};

#define ERRNO_LIMIT 4096

static int fail_at(const struct run *run, enum step step)
{
	int error = errno;

	note_leave(run, step * ERRNO_LIMIT + (uint32_t)error);
	if (step != STEP_EXEC)
		return EXIT_CANNOT_START;
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

static void report_failure(const struct arguments *arguments, uint32_t note)
{
	enum step step = note / ERRNO_LIMIT;
	int error = (int)(note % ERRNO_LIMIT);
	const char *cause = strerror(error);

	if (step == STEP_OUTPUT && error == EXDEV)
		cause = "it does not have the command's label; remove it or name another file";
	if (step == STEP_OUTPUT && error == EINVAL)
		cause = "it is not a regular file";
	if (step == STEP_NET)
		complain("cannot make a private network: %s", cause);
	else if (step == STEP_CAPABILITIES)
		complain("cannot give up capabilities: %s", cause);
	else if (step == STEP_OUTPUT)
		complain("cannot write to %s: %s", arguments->output, cause);
	else if (step == STEP_EXEC)
		complain("cannot run %s: %s", arguments->operands[0], cause);
}

/* In the child. Returns only if the command did not start. */
static int start_command(const struct run *run)
{
	const struct arguments *arguments = run->arguments;
	const char *tmpdir = arguments->private_tmp ? "/tmp" : run->tmpdir;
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
		return EXIT_CANNOT_START;
	if (arguments->private_net && enter_private_net() < 0)
		return fail_at(run, STEP_NET);
	if (drop_capabilities(&namespaces) < 0)
		return fail_at(run, STEP_CAPABILITIES);
	if (output && output_attach(base, output) < 0)
		return fail_at(run, STEP_OUTPUT);
	/* SIGKILL is the one way of ending the command that the parent cannot forward. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != run->parent)
		return EXIT_CANNOT_START;
	signals_restore(run);
	execvp(arguments->operands[0], arguments->operands);
	return fail_at(run, STEP_EXEC);
}

/* Returns the command's wait status, or -1. */
static int run_command(const struct run *run)
{
	pid_t child;
	int status;

	if (run->arguments->output && output_prepare(run) < 0)
		return -1;
	child = fork();
	if (child < 0)
		return complain("cannot start a process: %m");
	if (child == 0)
		_exit(start_command(run));
	status = supervise(child);
	report_failure(run->arguments, note_take(run));
	return status;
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
	return 0;
}

static void run_free(struct run *run)
{
	list_free(&run->secrecy);
	list_free(&run->integrity);
	free(run->tmpdir);
	cleanup_close(&run->note);
}

int command_run(const struct arguments *arguments)
{
	__attribute__((cleanup(run_free))) struct run run = {
		.arguments = arguments,
		.note = -1,
		.parent = getpid(),
	};
	int status = -1;

	if (plan_label(&run) < 0 || note_open(&run) < 0)
		return EXIT_CANNOT_START;
	signals_hold(&run);
	if (try_label(&run) == 0 && (arguments->private_tmp || tmpdir_make(&run) == 0))
		status = run_command(&run);
	tmpdir_remove(&run);
	return status < 0 ? EXIT_CANNOT_START : end_like(status);
}
