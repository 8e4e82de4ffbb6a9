// SPDX-License-Identifier: Apache-2.0
#include "monitor/host/attest.h"

#include <string.h>

#include "monitor/host/clock.h"
#include "monitor/host/task.h"
#include "monitor/store/paths.h"

#define FOLDER "/dev/attestation"
/* Gramine's own limit is 8 KiB. */
#define MAX_QUOTE (16 << 10)

static struct fetch {
	bool started;
	struct task task;
	uint8_t data[REPORT_DATA_SIZE];
	/* The outcome: an errno, or else the quote. */
	int error;
	size_t size;
	uint8_t quote[MAX_QUOTE];
} fetch;

static pthread_rwlock_t paths = PTHREAD_RWLOCK_INITIALIZER;

bool paths_try_lock(void)
{
	return pthread_rwlock_tryrdlock(&paths) == 0;
}

void paths_unlock(void)
{
	pthread_rwlock_unlock(&paths);
}

/* Gramine takes the data when the file is closed. */
static bool write_report_data(const uint8_t data[crypto_hash_sha512_BYTES])
{
	int fd = open_in(FOLDER, "user_report_data", O_WRONLY);
	bool written = fd >= 0 && TEMP_FAILURE_RETRY(write(fd, data, crypto_hash_sha512_BYTES)) ==
					  crypto_hash_sha512_BYTES;

	close_file(&fd);
	return written;
}

static bool read_quote(ProtobufCBinaryData *quote)
{
	SCOPED_FD fd = open_in(FOLDER, "quote", O_RDONLY);
	ssize_t got = -1;

	while (fd >= 0 && quote->len < MAX_QUOTE &&
	       (got = TEMP_FAILURE_RETRY(
			read(fd, quote->data + quote->len, MAX_QUOTE - quote->len))) > 0)
		quote->len += (size_t)got;
	if (got >= 0)
		errno = got ? EFBIG : ENODATA;
	return got == 0 && quote->len;
}

static void work(void *argument)
{
	struct fetch *job = argument;
	ProtobufCBinaryData quote = { .data = job->quote };

	pthread_rwlock_wrlock(&paths);
	errno = EIO;
	if (!write_report_data(job->data) || !read_quote(&quote))
		job->error = errno;
	job->size = quote.len;
	paths_unlock();
}

static void start(const uint8_t data[REPORT_DATA_SIZE], void (*wake)(void))
{
	int error;

	fetch = (struct fetch){ .started = true,
				.task = { .work = work, .argument = &fetch, .wake = wake } };
	memcpy(fetch.data, data, sizeof(fetch.data));
	error = task_start(&fetch.task);
	if (error)
		fetch.error = error;
}

static bool take(ProtobufCBinaryData *quote, struct arena *arena, struct problem *problem)
{
	if (fetch.error)
		return FAIL(problem, FAILED,
			    "cannot get a quote from " FOLDER ": %s; " ATTEST_ADVICE,
			    strerror(fetch.error));
	*quote = arena_copy(arena, (ProtobufCBinaryData){ fetch.size, fetch.quote });
	return arena_succeeded(arena, problem);
}

bool attest_check_nonce(ProtobufCBinaryData nonce, struct problem *problem)
{
	return nonce.len == REPORT_NONCE_SIZE ||
	       FAIL(problem, INVALID, "the nonce must be %d bytes", REPORT_NONCE_SIZE);
}

bool attest_tidy(void)
{
	if (fetch.started && task_end(&fetch.task))
		fetch.started = false;
	return !fetch.started;
}

enum quote_outcome attest_poll(const uint8_t data[REPORT_DATA_SIZE], uint64_t deadline_ms,
			       void (*wake)(void), ProtobufCBinaryData *quote, struct arena *arena,
			       struct problem *problem)
{
	bool ours = fetch.started && memcmp(fetch.data, data, sizeof(fetch.data)) == 0;
	bool idle = attest_tidy();

	if (ours && idle)
		return take(quote, arena, problem) ? QUOTE_READY : QUOTE_FAILED;
	if (clock_steady_ms() >= deadline_ms) {
		problem_set(problem, CITADEL__CODE__CODE_FAILED,
			    "aesmd has not given a quote in time; " ATTEST_ADVICE
			    ", and try again");
		return QUOTE_FAILED;
	}
	if (idle)
		start(data, wake);
	return QUOTE_PENDING;
}
