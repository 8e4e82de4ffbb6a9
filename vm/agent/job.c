// SPDX-License-Identifier: Apache-2.0
/*
 * Stands where a shell would. The kernel ignores Ctrl-Z in a process group that has no parent in
 * its session, so a job needs a session leader above it. That leader stops and dies as the job
 * does, and hands it every signal.
 */
#include <err.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent.h"

static __attribute__((noreturn)) void end_like(int status)
{
	sigset_t none;

	/* The host may cut the power as soon as it hears. */
	sync();
	if (WIFSIGNALED(status)) {
		prctl(PR_SET_DUMPABLE, 0);
		raise(WTERMSIG(status));
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
	}
	_exit(WEXITSTATUS(status));
}

static __attribute__((noreturn)) void lead(pid_t job, const sigset_t *all)
{
	int status;

	for (;;) {
		int number = sigwaitinfo(all, NULL);

		/* The host says whether a hang-up brings a signal. Under nohup it does not. */
		if (number < 0 || number == SIGHUP)
			continue;
		/* `citadel run` passes on the others, but Ctrl-Z has stopped the whole group. */
		if (number == SIGCONT)
			kill(-job, number);
		else if (number != SIGCHLD)
			kill(job, number == JOB_SIGHUP ? SIGHUP : number);
		else if (waitpid(job, &status, WNOHANG | WUNTRACED) != job)
			continue;
		else if (WIFSTOPPED(status))
			raise(SIGSTOP);
		else
			end_like(status);
	}
}

void become_job(int terminal)
{
	sigset_t all, before;
	pid_t job;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	job = fork();
	if (job > 0)
		lead(job, &all);
	if (job < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) || setpgid(0, 0) ||
	    (terminal >= 0 && tcsetpgrp(terminal, getpid())))
		err(EXIT_CANNOT_START, "cannot start a job");
	sigprocmask(SIG_SETMASK, &before, NULL);
}
