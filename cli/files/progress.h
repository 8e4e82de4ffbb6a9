/* SPDX-License-Identifier: Apache-2.0 */
/* Tells on standard error how far the kernel has come, while it labels trees for this process. */
#ifndef CITADEL_CLI_FILES_PROGRESS_H
#define CITADEL_CLI_FILES_PROGRESS_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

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
