// SPDX-License-Identifier: Apache-2.0
#include "cli/compiler/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/util/stack.h"

/* Of processor time. Steps are the limit that repeats exactly; these catch slow ones. */
#define MAX_STATEMENT_SECONDS 10
#define MAX_SECONDS 120

enum outcome {
	UNFINISHED,
	FINISHED,
	FAILED,
	TOO_DEEP,
	STATEMENT_TOO_SLOW,
	TOO_SLOW
};

/* In memory that the parent shares, so that it outlasts the child. */
static struct report {
	volatile sig_atomic_t outcome, line;
	struct problem problem;
} * report;

static volatile sig_atomic_t seconds, statement_began;

void worker_at(uint32_t line)
{
	statement_began = seconds;
	report->line = (sig_atomic_t)line;
}

static void give_up(enum outcome outcome)
{
	report->outcome = outcome;
	_exit(EXIT_SUCCESS);
}

static void too_deep(void)
{
	give_up(TOO_DEEP);
}

static void count_second(int number)
{
	(void)number;
	seconds++;
	if (report->line && seconds - statement_began > MAX_STATEMENT_SECONDS)
		give_up(STATEMENT_TOO_SLOW);
	if (report->line && seconds > MAX_SECONDS)
		give_up(TOO_SLOW);
}

static void be_worker(work_fn *work, void *argument, int fd)
{
	const struct sigaction tick = { .sa_handler = count_second, .sa_flags = SA_RESTART };
	sigset_t ticks;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	stack_guard(too_deep);
	sigaction(SIGPROF, &tick, NULL);
	sigemptyset(&ticks);
	sigaddset(&ticks, SIGPROF);
	sigprocmask(SIG_UNBLOCK, &ticks, NULL);
	setitimer(ITIMER_PROF, &(struct itimerval){ { .tv_sec = 1 }, { .tv_sec = 1 } }, NULL);
	report->outcome = work(argument, fd, &report->problem) ? FINISHED : FAILED;
	/* Not _exit(), so that a sanitizer looks for leaks. */
	exit(EXIT_SUCCESS);
}

static bool succeeded(int status, struct problem *problem)
{
	if (WIFSIGNALED(status))
		problem_set(
			problem, CITADEL__CODE__CODE_FAILED,
			"the process that runs the SQL was ended (%s); is memory short, or 'ulimit -t' low?",
			strsignal(WTERMSIG(status)));
	else if (status || report->outcome == UNFINISHED)
		problem_set(problem, CITADEL__CODE__CODE_FAILED,
			    "the process that runs the SQL failed with status %d",
			    WEXITSTATUS(status));
	else if (report->outcome == TOO_DEEP && report->line)
		problem_set(
			problem, CITADEL__CODE__CODE_INVALID,
			"this statement is nested too deeply for the stack; split it, or raise 'ulimit -s'");
	else if (report->outcome == TOO_DEEP)
		problem_set(problem, CITADEL__CODE__CODE_FAILED,
			    "out of stack; raise 'ulimit -s' or 'ulimit -v'");
	else if (report->outcome == STATEMENT_TOO_SLOW)
		problem_set(problem, CITADEL__CODE__CODE_INVALID,
			    "this statement runs for more than %d s", MAX_STATEMENT_SECONDS);
	else if (report->outcome == TOO_SLOW)
		problem_set(problem, CITADEL__CODE__CODE_INVALID,
			    "the policy runs for more than %d s", MAX_SECONDS);
	else {
		*problem = report->problem;
		return report->outcome == FINISHED;
	}
	problem->line = (uint32_t)report->line;
	return false;
}

static bool supervise(work_fn *work, void *argument, size_t limit, struct buffer *result,
		      struct problem *problem)
{
	int ends[2], status;
	bool whole;
	pid_t child;

	/* If our parent left SIGCHLD ignored, there would be no status to wait for. */
	signal(SIGCHLD, SIG_DFL);
	fflush(stdout);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return FAIL(problem, FAILED, "cannot make a pipe: %m");
	child = fork();
	if (child == 0) {
		close(ends[0]);
		be_worker(work, argument, ends[1]);
	}
	close(ends[1]);
	whole = child > 0 && read_all(ends[0], limit, result) == 0;
	close(ends[0]);
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return FAIL(problem, FAILED, "cannot start a process to run the SQL: %m");
	return succeeded(status, problem) &&
	       (whole || FAIL(problem, FAILED, "cannot read the rows"));
}

bool worker_run(work_fn *work, void *argument, size_t limit, struct buffer *result,
		struct problem *problem)
{
	bool ok;

	report = mmap(NULL, sizeof(*report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (report == MAP_FAILED)
		return FAIL(problem, FAILED, "out of memory");
	ok = supervise(work, argument, limit, result, problem);
	munmap(report, sizeof(*report));
	return ok;
}
