// SPDX-License-Identifier: Apache-2.0
#include "cli/util/child.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/util/text.h"

int in_child(int (*work)(const void *), const void *argument)
{
	int status;
	pid_t child;

	/* If our parent left SIGCHLD ignored, there would be no status to wait for. */
	signal(SIGCHLD, SIG_DFL);
	fflush(stdout);
	child = fork();
	if (child == 0)
		_exit(work(argument));
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return complain("cannot start a process: %m");
	return WIFEXITED(status) ? WEXITSTATUS(status) : KILLED_BY + WTERMSIG(status);
}
