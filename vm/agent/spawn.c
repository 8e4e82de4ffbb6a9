// SPDX-License-Identifier: Apache-2.0
/* Starts one command, on pipes or on a terminal, as the user that the host chose. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "agent.h"

static void close_streams(const int streams[STREAM_COUNT])
{
	int saved = errno;

	for (int i = 0; i < STREAM_COUNT; i++)
		if (streams[i] >= 0)
			close(streams[i]);
	errno = saved;
}

bool is_on_terminal(const struct spawn_request *request, int stream)
{
	return request->rows && !(request->flags & 1U << stream);
}

static int open_terminal(const struct spawn_request *request, int *ours, int *theirs)
{
	struct winsize size = { .ws_row = request->rows, .ws_col = request->columns };
	struct termios modes;

	if (openpty(ours, theirs, NULL, NULL, &size) || tcgetattr(*theirs, &modes))
		return -1;
	modes.c_iflag |= IUTF8;
	/* The host then leaves its own terminal as it is, and that one ends the lines. */
	if (!is_on_terminal(request, STDIN_FILENO))
		modes.c_oflag &= ~OPOST;
	return tcsetattr(*theirs, TCSANOW, &modes);
}

static int open_streams(const struct spawn_request *request, int ours[STREAM_COUNT],
			int theirs[STREAM_COUNT])
{
	if (request->rows && open_terminal(request, &ours[TERMINAL], &theirs[TERMINAL]))
		return -1;
	for (int i = 0; i < TERMINAL; i++) {
		int ends[2] = { -1, -1 };

		if (i == STDERR_FILENO && request->flags & SPAWN_MERGED) {
			theirs[i] = dup(theirs[STDOUT_FILENO]);
		} else if (!is_on_terminal(request, i) && !pipe(ends)) {
			ours[i] = ends[i == STDIN_FILENO];
			theirs[i] = ends[i != STDIN_FILENO];
		} else if (is_on_terminal(request, i)) {
			theirs[i] = dup(theirs[TERMINAL]);
			if (i != STDERR_FILENO || !is_on_terminal(request, STDOUT_FILENO))
				ours[i] = dup(ours[TERMINAL]);
		}
		if (theirs[i] < 0)
			return -1;
	}
	return 0;
}

/* The user owns the streams, or it could not open them again as /dev/stdout and the like. */
static void become_user(const struct spawn_request *request, const int streams[STREAM_COUNT])
{
	int terminal = streams[TERMINAL] < 0 ? -1 : TERMINAL;
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	for (int i = 0; i < STREAM_COUNT && streams[i] >= 0; i++)
		if (dup2(streams[i], i) < 0 || fchown(i, request->uid, request->gid))
			err(EXIT_CANNOT_START, "cannot set up the standard streams");
	closefrom(terminal < 0 ? TERMINAL : STREAM_COUNT);
	if (setsid() < 0 || (terminal >= 0 && ioctl(terminal, TIOCSCTTY, 0)))
		err(EXIT_CANNOT_START, "cannot start a session");
	if (setgroups(request->group_count, request->groups) || setgid(request->gid) ||
	    setuid(request->uid))
		err(EXIT_CANNOT_START, "cannot become user %u", request->uid);
	if (request->flags & SPAWN_JOB)
		become_job(terminal);
	/* A job's leader keeps it open, or we could not read it while no process has /dev/tty. */
	close(TERMINAL);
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

pid_t spawn(struct spawn_request *request, size_t length, int streams[STREAM_COUNT])
{
	int theirs[STREAM_COUNT] = { -1, -1, -1, -1 };
	pid_t pid = -1;

	memcpy(streams, theirs, sizeof(theirs));
	if (!open_streams(request, streams, theirs))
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
	for (int i = 0; i < STREAM_COUNT; i++)
		if (streams[i] >= 0)
			fcntl(streams[i], F_SETFL, O_NONBLOCK);
	return pid;
}
