// SPDX-License-Identifier: Apache-2.0
#include "cli/files/progress.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/host/probe.h"
#include "client-lib/tools.h"

/* A terminal's line is rewritten, but a log gets a new one each time. */
#define TERMINAL_SECONDS 1
#define LOG_SECONDS 10

static bool finished_within(struct progress *progress, int seconds)
{
	struct timespec deadline;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += seconds;
	return TEMP_FAILURE_RETRY(sem_clockwait(&progress->finished, CLOCK_MONOTONIC, &deadline)) ==
	       0;
}

static void *report(void *progress)
{
	bool terminal = isatty(STDERR_FILENO);
	bool shown = false;
	uint64_t files;

	/* Under a label the output may be refused, which `citadel why` should not dwell on. */
	prctl(PR_SET_NAME, PROBE_NAME);
	while (!finished_within(progress, terminal ? TERMINAL_SECONDS : LOG_SECONDS)) {
		if (citadel_files_walked(&files) < 0 || !files)
			continue;
		if (dprintf(STDERR_FILENO, "%scitadel: files so far: %" PRIu64 "%s",
			    terminal ? "\r" : "", files, terminal ? "" : "\n") < 0)
			return NULL;
		shown = true;
	}
	if (shown && terminal)
		dprintf(STDERR_FILENO, "\r\033[K");
	return NULL;
}

void progress_start(struct progress *progress)
{
	progress->running = sem_init(&progress->finished, 0, 0) == 0 &&
			    pthread_create(&progress->thread, NULL, report, progress) == 0;
}

void progress_stop(struct progress *progress)
{
	int error = errno;

	if (progress->running) {
		sem_post(&progress->finished);
		pthread_join(progress->thread, NULL);
		sem_destroy(&progress->finished);
	}
	progress->running = false;
	errno = error;
}
