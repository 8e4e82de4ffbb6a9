// SPDX-License-Identifier: Apache-2.0
/*
 * Why the command did not start. A labelled child can write nothing that its parent may read, so
 * the reason has to fit in its exit status.
 */
#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/run/run.h"
#include "cli/util/text.h"
#include "common/util/macros.h"

/* What unshare(), bind(), open() and execve() can fail with. The first stands for anything else. */
/* clang-format off */
static const int errors[] = {
	0, E2BIG, EACCES, EAFNOSUPPORT, EAGAIN, EBUSY, EDQUOT, EEXIST, EFBIG, EINTR, EINVAL, EIO,
	EISDIR, ELIBBAD, ELOOP, EMFILE, ENAMETOOLONG, ENFILE, ENOBUFS, ENODEV, ENOENT, ENOEXEC,
	ENOMEM, ENOSPC, ENOSYS, ENOTCONN, ENOTDIR, ENXIO, EOPNOTSUPP, EOVERFLOW, EPERM, EROFS,
	ESTALE, ETIMEDOUT, ETXTBSY, EUCLEAN, EXDEV, EADDRINUSE,
};
/* clang-format on */

#define UNUSUAL "an unusual error"
#define ERROR_COUNT ((int)ARRAY_SIZE(errors))

_Static_assert(UINT8_MAX / STEP_COUNT >= ERROR_COUNT, "a failure must fit in an exit status");

int failure_at(enum step step)
{
	int index = ERROR_COUNT - 1;

	while (index && errors[index] != errno)
		index--;
	return (int)step * ERROR_COUNT + index;
}

int report_exec(const char *command, int error)
{
	complain("cannot run %s: %s", command, error ? strerror(error) : UNUSUAL);
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

/* Returns the status to exit with. */
static int report(const struct arguments *arguments, int failure)
{
	enum step step = failure / ERROR_COUNT;
	int error = errors[failure % ERROR_COUNT];
	const char *cause = error ? strerror(error) : UNUSUAL;

	if (step == STEP_OUTPUT && error == EXDEV)
		cause = "it does not have the command's label; remove it or name another file";
	if (step == STEP_OUTPUT && error == EINVAL)
		cause = "it is not a regular file";
	if (step == STEP_NET && arguments->isolate)
		complain("cannot listen on %s: %s%s",
			 arguments->listen.count == 1 ? arguments->listen.items[0] : "those ports",
			 cause,
			 error == EACCES ? "; each port needs a release to accept:PORT" : "");
	else if (step == STEP_NET)
		complain("cannot make a private network: %s", cause);
	else if (step == STEP_CAPABILITIES)
		complain("cannot give up capabilities: %s", cause);
	else if (step == STEP_OUTPUT)
		complain("cannot write to %s: %s", arguments->output, cause);
	else if (step == STEP_CHDIR)
		complain("cannot enter %s: %s", arguments->chdir, cause);
	else if (step == STEP_EXEC && arguments->isolate)
		complain("cannot start citadel-isolate: %s", cause);
	else if (step == STEP_EXEC)
		return report_exec(arguments->operands[0], error);
	return EXIT_CANNOT_START;
}

int reap(const struct run *run, pid_t child)
{
	/* POSIX lets a parent move its child only until that has executed a program. */
	bool started = setpgid(child, child) < 0;
	int status;

	if (waitpid(child, &status, 0) < 0)
		return complain("cannot wait for the command: %m");
	if (started || !WIFEXITED(status))
		return status;
	return W_EXITCODE(report(run->arguments, WEXITSTATUS(status)), 0);
}
