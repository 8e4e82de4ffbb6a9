/* SPDX-License-Identifier: Apache-2.0 */
/* Tells on standard error how far long work has come. */
#ifndef CITADEL_CLI_FILES_PROGRESS_H
#define CITADEL_CLI_FILES_PROGRESS_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

/* Bytes that this process deals with. Start with only `what`, which is a word such as "read". */
struct meter {
	const char *what;
	uint64_t bytes;
	time_t due;
	bool shown;
};

void meter_add(struct meter *meter, size_t bytes);
void meter_end(struct meter *meter);

/* Files that the kernel comes to, while it labels trees for this process. */
struct progress {
	bool running;
	pthread_t thread;
	sem_t finished;
};

/* It says nothing for the first second. If it cannot start, the work goes on without it. */
void progress_start(struct progress *progress);
/* Keeps errno and the library's reason. */
void progress_stop(struct progress *progress);

#define AUTO_PROGRESS __attribute__((cleanup(progress_stop)))

#endif
