// SPDX-License-Identifier: Apache-2.0
/*
 * starts RUNS COMMAND...
 *
 * Runs the command that often, and prints the nanoseconds of work that each run took. A thread of
 * the lowest priority keeps the guest from going idle, when its clock would follow the host's. That
 * thread's time is left out, and with it any wait for the host's files.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Lets the kernel clear up the last run's namespaces, and gives a labelled overlay its turn. */
#define PAUSE_MICROSECONDS 70000

static void *spin(void *unused)
{
	for (;;)
		continue;
	return unused;
}

static long long read_clock(clockid_t clock)
{
	struct timespec now;

	if (clock_gettime(clock, &now) < 0)
		err(1, "cannot read a clock");
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long long work_so_far(clockid_t spinning)
{
	return read_clock(CLOCK_MONOTONIC) - read_clock(spinning);
}

int main(int argc, char **argv)
{
	pthread_t spinner;
	clockid_t spinning;

	if (argc < 3)
		errx(2, "usage: starts RUNS COMMAND...");
	if (pthread_create(&spinner, NULL, spin, NULL) ||
	    pthread_setschedparam(spinner, SCHED_IDLE, &(struct sched_param){ 0 }) ||
	    pthread_getcpuclockid(spinner, &spinning))
		errx(1, "cannot start the thread that spins");
	for (long runs = strtol(argv[1], NULL, 10); runs > 0; runs--) {
		long long start;
		pid_t child;
		int status;

		usleep(PAUSE_MICROSECONDS);
		start = work_so_far(spinning);
		if (posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ) ||
		    waitpid(child, &status, 0) < 0 || status != 0)
			errx(1, "%s failed", argv[2]);
		printf("%lld\n", work_so_far(spinning) - start);
	}
	return 0;
}
