/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The thread that puts finished blocks on the disk, so that the deciding thread never waits for
 * one. It holds no key. It tries each block until it is written, so the file never has a gap.
 */
#ifndef CITADEL_AUDIT_WRITER_H
#define CITADEL_AUDIT_WRITER_H

#include <pthread.h>

#include "monitor/formats/block.h"
#include "monitor/mark.h"

#define WRITER_QUEUE 256

struct writer {
	const char *folder;
	pthread_t thread;
	/* Guards the rest. It is never held across I/O. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct block *queue;
	size_t first, count;
	/* The last block that is on the disk. */
	struct mark written;
	bool stopping;
};

/* Ends the process if it cannot. */
void writer_start(struct writer *writer, const char *folder, struct mark written);
/* Waits until the queue is written, or a write fails. */
void writer_stop(struct writer *writer);

/* How many more blocks it would take now. */
size_t writer_room(struct writer *writer);
/* There must be room. */
void writer_queue(struct writer *writer, const struct block *block);
struct mark writer_written(struct writer *writer);

#endif
