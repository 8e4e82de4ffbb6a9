// SPDX-License-Identifier: Apache-2.0
#include "monitor/audit/writer.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "monitor/host/attest.h"
#include "monitor/host/diagnostics.h"
#include "monitor/host/thread.h"
#include "monitor/store/paths.h"
#include "monitor/store/space.h"

#define RETRY_MS 200

static int open_as(struct writer *writer, int flags)
{
	int fd;

	if (!paths_try_lock())
		return fcntl(writer->last_opened, F_DUPFD_CLOEXEC, 0);
	fd = open_in(writer->folder, LOG_FILE, flags);
	paths_unlock();
	return fd;
}

int writer_open_to_read(struct writer *writer)
{
	return open_as(writer, O_RDONLY);
}

/* Opened each time that it can be, so that blocks do not go to a file that has lost its name. */
static int open_log(struct writer *writer)
{
	int fd = open_as(writer, O_RDWR | O_CREAT);

	/* The number stays the same, since the deciding thread may be about to use it. */
	if (fd >= 0 && writer->last_opened >= 0)
		(void)dup3(fd, writer->last_opened, O_CLOEXEC);
	else if (fd >= 0)
		writer->last_opened = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return fd;
}

/* Gramine, and some file systems, cannot allocate without writing. */
static void reserve(struct writer *writer)
{
	const off_t size = (off_t)LOG_BLOCKS * BLOCK_SIZE;
	SCOPED_FD fd = open_log(writer);
	bool reserved = fd >= 0 && (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size) == 0 ||
				    (errno != ENOSPC && space_reserve(fd, size)));

	writer->unreserved = reserved ? 0 : errno;
}

/* The file may be new. Where this fails, as under Gramine, syncing the file has to do. */
static void sync_name(const struct writer *writer)
{
	SCOPED_FD fd = open_in(writer->folder, ".", O_RDONLY | O_DIRECTORY);

	if (fd >= 0)
		(void)fsync(fd);
}

/* Only the thread moves @first while there are blocks, so it needs no lock to find them. */
static const struct block *queued(const struct writer *writer, size_t index)
{
	return &writer->queue[(writer->first + index) % WRITER_QUEUE];
}

/* Returns 0, or an errno. */
static int write_batch(struct writer *writer, size_t count)
{
	SCOPED_FD fd = open_log(writer);
	bool ok = fd >= 0;

	for (size_t i = 0; ok && i < count; i++) {
		const struct block *block = queued(writer, i);

		ok = write_at(fd, block_offset(le64toh(block->number)), block, sizeof(*block));
	}
	return ok && fsync(fd) == 0 ? 0 : errno;
}

/* Waits for blocks, and says how many to write. 0 means that it is time to end. */
static size_t next_batch(struct writer *writer)
{
	size_t count;

	pthread_mutex_lock(&writer->lock);
	while (!writer->count && !writer->stopping)
		pthread_cond_wait(&writer->changed, &writer->lock);
	count = writer->stopping && writer->error ? 0 : writer->count;
	pthread_mutex_unlock(&writer->lock);
	return count < WRITER_BATCH ? count : WRITER_BATCH;
}

static void finish_batch(struct writer *writer, size_t count, int error)
{
	const struct block *last = queued(writer, count - 1);
	struct mark written = { .version = le64toh(last->number) };

	block_hash(last, written.hash);
	pthread_mutex_lock(&writer->lock);
	writer->error = error;
	if (!error) {
		writer->written = written;
		writer->count -= count;
		/* Starting over leaves most of the queue's memory untouched. */
		writer->first = writer->count ? (writer->first + count) % WRITER_QUEUE : 0;
	}
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_signal(&writer->progressed);
}

static void *write_blocks(void *argument)
{
	const struct timespec pause = { .tv_nsec = RETRY_MS * 1000000L };
	struct writer *writer = argument;
	size_t count;

	while ((count = next_batch(writer))) {
		int error;

		writer->busy_since = time(NULL);
		error = write_batch(writer, count);
		writer->busy_since = 0;
		if (error && !writer->error)
			say("cannot write %s/" LOG_FILE ": %s; trying again", writer->folder,
			    strerror(error));
		finish_batch(writer, count, error);
		if (error)
			nanosleep(&pause, NULL);
		else if (writer->unreserved)
			reserve(writer);
	}
	return NULL;
}

void writer_start(struct writer *writer, const char *folder, struct mark written)
{
	int error = ENOMEM;

	*writer = (struct writer){
		.folder = folder,
		.last_opened = -1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.progressed = PTHREAD_COND_INITIALIZER,
		.queue = calloc(WRITER_QUEUE, sizeof(struct block)),
		.written = written,
	};
	reserve(writer);
	sync_name(writer);
	if (writer->queue)
		error = thread_start(&writer->thread, write_blocks, writer);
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
	if (writer->last_opened >= 0)
		close(writer->last_opened);
	free(writer->queue);
	writer->queue = NULL;
}

time_t writer_busy_seconds(struct writer *writer)
{
	time_t since = writer->busy_since;

	return since ? time(NULL) - since : 0;
}

bool writer_await(struct writer *writer, uint64_t number, unsigned int seconds)
{
	struct timespec deadline;
	int late = clock_gettime(CLOCK_MONOTONIC, &deadline);
	bool written;

	deadline.tv_sec += seconds;
	pthread_mutex_lock(&writer->lock);
	while (!(written = writer->written.version >= number) && !writer->error && !late)
		late = pthread_cond_clockwait(&writer->progressed, &writer->lock, CLOCK_MONOTONIC,
					      &deadline);
	pthread_mutex_unlock(&writer->lock);
	return written;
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
