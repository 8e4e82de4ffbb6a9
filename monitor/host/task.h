/* SPDX-License-Identifier: Apache-2.0 */
/* Work that may hang, on a thread of its own, so that no decision waits for it. */
#ifndef CITADEL_MONITOR_HOST_TASK_H
#define CITADEL_MONITOR_HOST_TASK_H

#include <pthread.h>
#include <stdbool.h>

/* Set the first three members, and leave the rest zeros. */
struct task {
	/* Must not enter the gate, which is for the deciding thread alone. */
	void (*work)(void *argument);
	/* It belongs to the thread until the task is @done. */
	void *argument;
	/* Unless NULL, called again and again from when the task is @done until it is ended. */
	void (*wake)(void);

	bool has_thread;
	pthread_t thread;
	_Atomic bool done, ended;
};

/* Returns 0; or an errno, and the task is then @done without its work. */
int task_start(struct task *task);

/* Fails if the task is not done, and leaves it to itself. */
bool task_end(struct task *task);

#endif
