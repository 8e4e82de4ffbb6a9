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

static int show(const char *what, uint64_t count, const char *unit)
{
	bool terminal = isatty(STDERR_FILENO);

	return dprintf(STDERR_FILENO, "%scitadel: %s so far: %" PRIu64 "%s%s", terminal ? "\r" : "",
		       what, count, unit, terminal ? "" : "\n");
}

static void clear_line(void)
{
	if (isatty(STDERR_FILENO))
		dprintf(STDERR_FILENO, "\r\033[K");
}

static int interval(void)
{
	return isatty(STDERR_FILENO) ? TERMINAL_SECONDS : LOG_SECONDS;
}

void meter_add(struct meter *meter, size_t bytes)
{
	struct timespec now;

	meter->bytes += bytes;
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	if (now.tv_sec < meter->due)
		return;
	if (meter->due && meter->what)
		meter->shown = show(meter->what, meter->bytes >> 20, " MiB") > 0;
	meter->due = now.tv_sec + interval();
}

void meter_end(struct meter *meter)
{
	if (meter->shown)
		clear_line();
	meter->shown = false;
}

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
	bool shown = false;
	uint64_t files;

	/* Under a label the output may be refused, which `citadel why` should not dwell on. */
	prctl(PR_SET_NAME, PROBE_NAME);
	while (!finished_within(progress, interval())) {
		if (citadel_files_walked(&files) < 0 || !files)
			continue;
		if (show("files", files, "") < 0)
			return NULL;
		shown = true;
	}
	if (shown)
		clear_line();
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
