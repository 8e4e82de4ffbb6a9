/* SPDX-License-Identifier: Apache-2.0 */
#ifndef CITADEL_MONITOR_HOST_THREAD_H
#define CITADEL_MONITOR_HOST_THREAD_H

#include <pthread.h>
#include <signal.h>

/* As pthread_create(), but the thread takes no signals: those are for the one that reads the link.
 */
static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	sigset_t all, before;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

#endif
