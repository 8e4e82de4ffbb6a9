// SPDX-License-Identifier: Apache-2.0
/* Starts one command, on pipes or on a terminal, as the user that the host chose. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "agent.h"

/* As env(1) has them */
#define EXIT_CANNOT_START 125
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

static void close_streams(const int streams[3])
{
	int saved = errno;

	for (int i = 0; i < 3; i++)
		if (streams[i] >= 0)
			close(streams[i]);
	errno = saved;
}

static int open_pipes(int ours[3], int theirs[3])
{
	for (int i = 0; i < 3; i++) {
		int ends[2];

		if (pipe(ends))
			return -1;
		ours[i] = ends[i == STDIN_FILENO];
		theirs[i] = ends[i != STDIN_FILENO];
	}
	return 0;
}

static int open_terminal(const struct spawn_request *request, int ours[3], int theirs[3])
{
	struct winsize size = { .ws_row = request->rows, .ws_col = request->columns };

	if (openpty(&ours[STDIN_FILENO], &theirs[STDIN_FILENO], NULL, NULL, &size))
		return -1;
	ours[STDOUT_FILENO] = dup(ours[STDIN_FILENO]);
	theirs[STDOUT_FILENO] = dup(theirs[STDIN_FILENO]);
	theirs[STDERR_FILENO] = dup(theirs[STDIN_FILENO]);
	return ours[STDOUT_FILENO] < 0 || theirs[STDOUT_FILENO] < 0 || theirs[STDERR_FILENO] < 0;
}

/* The user owns the streams, or it could not open them again as /dev/stdout and the like. */
static void become_user(const struct spawn_request *request, const int streams[3])
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	for (int i = 0; i < 3; i++)
		if (dup2(streams[i], i) < 0 || fchown(i, request->uid, request->gid))
			err(EXIT_CANNOT_START, "cannot set up the standard streams");
	closefrom(3);
	if (setsid() < 0 || (request->rows && ioctl(STDIN_FILENO, TIOCSCTTY, 0)))
		err(EXIT_CANNOT_START, "cannot start a session");
	if (setgroups(request->group_count, request->groups) || setgid(request->gid) ||
	    setuid(request->uid))
		err(EXIT_CANNOT_START, "cannot become user %u", request->uid);
}

static __attribute__((noreturn)) void execute(struct spawn_request *request, size_t length)
{
	char **arguments = calloc(request->argument_count + 1, sizeof(*arguments));
	const char *end = (char *)request + length;
	char *string = request->strings;

	if (!arguments || clearenv())
		err(EXIT_CANNOT_START, "cannot prepare the command");
	if (chdir(string))
		err(EXIT_CANNOT_START, "cannot enter %s", string);
	for (uint32_t i = 0; (string += strlen(string) + 1) < end; i++) {
		if (i < request->argument_count)
			arguments[i] = string;
		else if (putenv(string))
			err(EXIT_CANNOT_START, "cannot set %s", string);
	}
	if (!arguments[0])
		errx(EXIT_CANNOT_START, "no command");
	execvp(arguments[0], arguments);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE, "%s", arguments[0]);
}

pid_t spawn(struct spawn_request *request, size_t length, int streams[3])
{
	int theirs[3] = { -1, -1, -1 };
	pid_t pid = -1;

	memcpy(streams, theirs, sizeof(theirs));
	if (!(request->rows ? open_terminal(request, streams, theirs)
			    : open_pipes(streams, theirs)))
		pid = fork();
	if (!pid) {
		become_user(request, theirs);
		execute(request, length);
	}
	close_streams(theirs);
	if (pid < 0) {
		close_streams(streams);
		return -1;
	}
	for (int i = 0; i < 3; i++)
		if (streams[i] >= 0)
			fcntl(streams[i], F_SETFL, O_NONBLOCK);
	return pid;
}
