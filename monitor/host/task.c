// SPDX-License-Identifier: Apache-2.0
#include "monitor/host/task.h"

#include <time.h>

#include "monitor/host/thread.h"

static void *run(void *argument)
{
	struct task *task = argument;

	task->work(task->argument);
	task->done = true;
	/* The loop's own alarm is not enough: on a busy host, Gramine can lose one. */
	while (task->wake && !task->ended) {
		task->wake();
		nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
	}
	return NULL;
}

int task_start(struct task *task)
{
	int error = thread_start(&task->thread, run, task);

	task->has_thread = !error;
	if (error)
		task->done = true;
	return error;
}

bool task_end(struct task *task)
{
	if (!task->done)
		return false;
	task->ended = true;
	if (task->has_thread)
		pthread_join(task->thread, NULL);
	return true;
}
