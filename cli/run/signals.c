// SPDX-License-Identifier: Apache-2.0
/* Standing in for the command: the parent passes signals on, and stops and dies as it does. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/run/run.h"
#include "cli/util/child.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

static sigset_t every_signal(void)
{
	sigset_t set;

	sigfillset(&set);
	return set;
}

void signals_hold(struct heritage *heritage)
{
	const struct sigaction by_default = { .sa_handler = SIG_DFL };
	sigset_t all = every_signal();

	sigaction(SIGCHLD, &by_default, &heritage->on_child);
	sigprocmask(SIG_BLOCK, &all, &heritage->mask);
	heritage->parent = getpid();
}

void signals_restore(const struct heritage *heritage)
{
	sigaction(SIGCHLD, &heritage->on_child, NULL);
	sigprocmask(SIG_SETMASK, &heritage->mask, NULL);
}

/* Lets a signal do to this process what it does by default. */
static void suffer(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	signal(number, SIG_DFL);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

/* Stops until continued, so that the shell that is waiting for us sees its job stop. */
static void stop_with(pid_t child, int number, bool outermost)
{
	AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
	bool had_terminal = terminal >= 0 && tcgetpgrp(terminal) == child;

	/* Not job control: whoever stopped the child will continue it, and would not think of us.
	 */
	if (number == SIGSTOP && terminal < 0)
		return;
	/*
	 * An editor takes Ctrl-Z as a key, and signals its own process group. Under a label that
	 * does not reach the rest of the job, such as a script that started us.
	 */
	if (outermost && (number == SIGTSTP || number == SIGSTOP) &&
	    (had_terminal || (terminal >= 0 && tcgetpgrp(terminal) == getpgrp())))
		kill(0, SIGTSTP);
	suffer(number);
	/* An interactive shell has a process group of its own, which `fg` knows nothing of. */
	if (had_terminal && tcgetpgrp(terminal) == getpgrp())
		tcsetpgrp(terminal, child);
}

static bool child_missed(const siginfo_t *signal, pid_t child)
{
	pid_t group;

	/* From a process. Our own SIGPIPE looks like that too. */
	if (signal->si_code <= 0)
		return signal->si_pid != child && signal->si_pid != getpid();
	/* A hangup goes to the session's leader alone. */
	if ((signal->si_signo == SIGHUP || signal->si_signo == SIGCONT) && getsid(0) == getpid())
		return true;
	/* A timer that was set before we were executed was meant for the command. */
	if (signal->si_signo == SIGALRM)
		return true;
	/* The terminal signals a whole process group. */
	group = getpgid(child);
	return group >= 0 && group != getpgrp();
}

static bool has_event(pid_t child, int options, siginfo_t *event)
{
	return waitid(P_PID, (id_t)child, event, options | WNOHANG) == 0 && event->si_pid == child;
}

void supervise(pid_t child, bool outermost)
{
	sigset_t all = every_signal(), early;
	siginfo_t signal, event;

	/* These came before there was a child for the terminal to reach. */
	sigpending(&early);
	for (;;) {
		if (sigwaitinfo(&all, &signal) < 0)
			continue;
		if (signal.si_signo != SIGCHLD) {
			if ((sigismember(&early, signal.si_signo) ||
			     child_missed(&signal, child)) &&
			    kill(child, signal.si_signo) < 0)
				complain("cannot pass on signal %d: %m", signal.si_signo);
			sigdelset(&early, signal.si_signo);
		} else if (has_event(child, WEXITED | WNOWAIT, &event)) {
			return;
		} else if (has_event(child, WSTOPPED, &event)) {
			stop_with(child, event.si_status, outermost);
		}
	}
}

int end_like(int wait_status)
{
	if (WIFEXITED(wait_status))
		return WEXITSTATUS(wait_status);
	/* Our core would be of no use, and could replace the command's. */
	prctl(PR_SET_DUMPABLE, 0);
	suffer(WTERMSIG(wait_status));
	return KILLED_BY + WTERMSIG(wait_status);
}
