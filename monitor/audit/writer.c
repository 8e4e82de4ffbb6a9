// SPDX-License-Identifier: Apache-2.0
#include "monitor/audit/writer.h"

#include <endian.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "monitor/log.h"
#include "monitor/store/paths.h"

#define RETRY_MS 200

/* Opened each time, so that blocks never go to a file that has lost its name. */
static bool write_block(const char *folder, const struct block *block)
{
	SCOPED_FD fd = open_in(folder, LOG_FILE, O_WRONLY | O_CREAT);

	return fd >= 0 &&
	       write_at(fd, block_offset(le64toh(block->number)), block, sizeof(*block)) &&
	       fsync(fd) == 0;
}

/* Waits for a block. NULL means that it is time to end. */
static const struct block *next_block(struct writer *writer, bool failing)
{
	const struct block *block = NULL;

	pthread_mutex_lock(&writer->lock);
	while (!writer->count && !writer->stopping)
		pthread_cond_wait(&writer->changed, &writer->lock);
	if (writer->count && !(writer->stopping && failing))
		block = &writer->queue[writer->first];
	pthread_mutex_unlock(&writer->lock);
	return block;
}

static void finish_block(struct writer *writer, const struct block *block)
{
	struct mark written = { .version = le64toh(block->number) };

	block_hash(block, written.hash);
	pthread_mutex_lock(&writer->lock);
	writer->written = written;
	writer->first = (writer->first + 1) % WRITER_QUEUE;
	writer->count--;
	pthread_mutex_unlock(&writer->lock);
}

static void *write_blocks(void *argument)
{
	const struct timespec pause = { .tv_nsec = RETRY_MS * 1000000L };
	struct writer *writer = argument;
	const struct block *block;
	bool failing = false;

	while ((block = next_block(writer, failing))) {
		if (write_block(writer->folder, block)) {
			finish_block(writer, block);
			failing = false;
			continue;
		}
		if (!failing)
			say("cannot write %s/" LOG_FILE ": %s; trying again", writer->folder,
			    strerror(errno));
		failing = true;
		nanosleep(&pause, NULL);
	}
	return NULL;
}

void writer_start(struct writer *writer, const char *folder, struct mark written)
{
	sigset_t all, before;
	int error = ENOMEM;

	*writer = (struct writer){
		.folder = folder,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.queue = calloc(WRITER_QUEUE, sizeof(struct block)),
		.written = written,
	};
	/* Signals are for the thread that reads the link. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (writer->queue)
		error = pthread_create(&writer->thread, NULL, write_blocks, writer);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error)
		DIE("cannot start the log's thread: %s", strerror(error));
}

void writer_stop(struct writer *writer)
{
	pthread_mutex_lock(&writer->lock);
	writer->stopping = true;
	pthread_cond_signal(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	pthread_join(writer->thread, NULL);
	free(writer->queue);
	writer->queue = NULL;
}

size_t writer_room(struct writer *writer)
{
	size_t room;

	pthread_mutex_lock(&writer->lock);
	room = WRITER_QUEUE - writer->count;
	pthread_mutex_unlock(&writer->lock);
	return room;
}

void writer_queue(struct writer *writer, const struct block *block)
{
	pthread_mutex_lock(&writer->lock);
	writer->queue[(writer->first + writer->count++) % WRITER_QUEUE] = *block;
	pthread_mutex_unlock(&writer->lock);
	/* With the lock free, or the thread would wake only to wait for that. */
	pthread_cond_signal(&writer->changed);
}

struct mark writer_written(struct writer *writer)
{
	struct mark written;

	pthread_mutex_lock(&writer->lock);
	written = writer->written;
	pthread_mutex_unlock(&writer->lock);
	return written;
}
