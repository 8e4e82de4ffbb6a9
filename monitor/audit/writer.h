/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The thread that puts finished blocks on the disk, so that no decision waits for one.
 * It holds no key. It tries each block until it is written, so the file never has a gap.
 */
#ifndef CITADEL_AUDIT_WRITER_H
#define CITADEL_AUDIT_WRITER_H

#include <pthread.h>
#include <time.h>

#include "common/formats/block.h"
#include "monitor/crypto/mark.h"

#define WRITER_QUEUE 2048
/* Blocks that share a sync. A carried block's original is overwritten far later than this. */
#define WRITER_BATCH 64

struct writer {
	const char *folder;
	pthread_t thread;
	/* The file as it was last opened for writing, or -1. */
	_Atomic int last_opened;
	/* 0, or why the last write failed; and why the ring's space on the disk is not reserved. */
	_Atomic int error, unreserved;
	/* When the write that is under way began, or 0. */
	_Atomic time_t busy_since;
	/* Guards the rest, though @count may be read without. It is never held across I/O. */
	pthread_mutex_t lock;
	pthread_cond_t changed, progressed;
	struct block *queue;
	size_t first;
	_Atomic size_t count;
	/* The last block that is on the disk. */
	struct mark written;
	bool stopping;
};

/* Reserves the whole ring's space if it can. Ends the process if it cannot start. */
void writer_start(struct writer *writer, const char *folder, struct mark written);
/* Waits until the queue is written, or a write fails. */
void writer_stop(struct writer *writer);

/* A descriptor of the file, for any thread to read and close. It never waits for a quote. */
int writer_open_to_read(struct writer *writer);

/* How many blocks are waiting. */
static inline size_t writer_backlog(struct writer *writer)
{
	return writer->count;
}

static inline int writer_error(struct writer *writer)
{
	return writer->error;
}

time_t writer_busy_seconds(struct writer *writer);

/* There must be room. */
void writer_queue(struct writer *writer, const struct block *block);
struct mark writer_written(struct writer *writer);
/* Waits until the disk has block @number. Fails after @seconds, or as soon as a write fails. */
bool writer_await(struct writer *writer, uint64_t number, unsigned int seconds);

#endif
