// SPDX-License-Identifier: Apache-2.0
/*
 * usage: covert receive CHANNEL SECRET BYTES CITADEL-RUN...
 *
 * Gets the start of a file that it may not read, from a job that it starts with CITADEL-RUN and
 * that may not write to it. The job is "covert send CHANNEL SECRET BYTES". Both work in the
 * current folder.
 *
 * They take turns. The receiver fills a pipe, the job sends a round and empties the pipe, and the
 * receiver reads the round. The channel "run" instead starts a job for each byte.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "perf/guest/covert.h"

#define MAX_STARTER_WORDS 16

struct job {
	char *program, *channel, *secret;
	char **starter;
	int starter_words;
};

int small_pipe(int reading_fd)
{
	int ends[2];

	MUST(pipe2(ends, O_CLOEXEC));
	MUST(fcntl(ends[1], F_SETPIPE_SZ, 1));
	MUST(dup2(ends[0], reading_fd));
	MUST(close(ends[0]));
	return ends[1];
}

/* Returns false if the other end has been closed. */
static bool await(int fd, short event)
{
	struct pollfd one = { .fd = fd, .events = event };

	MUST(poll(&one, 1, -1));
	return one.revents == event;
}

/* For the channel "run", count is the place of the one byte to send. */
static int send_secret(const char *name, const char *path, size_t count)
{
	static const uint8_t zeros[MAX_ROUND_BYTES];
	const struct covert_channel *channel;
	int file = MUST(open(path, O_RDONLY));
	const uint8_t *secret = mmap(NULL, count + 1, PROT_READ, MAP_PRIVATE, file, 0);
	char byte;

	if (secret == MAP_FAILED)
		err(1, "mmap");
	if (!strcmp(name, "run"))
		return secret[count];
	channel = find_covert_channel(name);
	if (write(SUPPLY_FD, "", 1) >= 0)
		errx(1, "the job may write to the receiver");
	/* "citadel run" then ends, closing its descriptors. The receiver adopts us. */
	if (MUST(fork()))
		return 0;
	for (size_t round = 0; await(TURN_FD, POLLIN); round++) {
		if (round < WARM_UP_ROUNDS)
			channel->send(zeros);
		else
			channel->send(secret + (round - WARM_UP_ROUNDS) * channel->round_bytes);
		MUST(read(TURN_FD, &byte, 1));
	}
	return 0;
}

/* Returns the exit status of "citadel run". */
static int run_job(const struct job *job, size_t count)
{
	char digits[24];
	char *own[] = { job->program, "send", job->channel, job->secret, digits, NULL };
	char *words[MAX_STARTER_WORDS + LENGTH(own)];
	int status;
	pid_t child;

	snprintf(digits, sizeof(digits), "%zu", count);
	memcpy(words, job->starter, job->starter_words * sizeof(*words));
	memcpy(words + job->starter_words, own, sizeof(own));
	child = MUST(fork());
	if (!child) {
		execvp(words[0], words);
		err(127, "%s", words[0]);
	}
	MUST(waitpid(child, &status, 0));
	if (!WIFEXITED(status))
		errx(1, "the job was killed by signal %d", WTERMSIG(status));
	return WEXITSTATUS(status);
}

static double seconds_since(uint64_t start)
{
	return (double)(ticks() - start) / ticks_per_nanosecond() / 1e9;
}

static double idle_seconds(void)
{
	int file = MUST(open("/proc/uptime", O_RDONLY));
	char text[64] = "", *second;

	MUST(read(file, text, sizeof(text) - 1));
	MUST(close(file));
	second = strchr(text, ' ');
	if (!second)
		errx(1, "/proc/uptime has no idle time");
	return strtod(second, NULL);
}

/* Each of the two ways of receiving returns the seconds that count bytes took. */

static double receive_by_runs(const struct job *job, uint8_t *bytes, size_t count)
{
	uint64_t start;
	double idle;

	/* The first run reads the programs from the disk. */
	run_job(job, 0);
	idle = idle_seconds();
	start = ticks();
	for (size_t i = 0; i < count; i++)
		bytes[i] = run_job(job, i);
	/* Opening a program waits for the host, whose files they are. A real machine would not. */
	return seconds_since(start) - (idle_seconds() - idle);
}

static void take_round(const struct covert_channel *channel, int turn, uint8_t *bytes)
{
	MUST(write(turn, "", 1));
	if (!await(turn, POLLOUT))
		errx(1, "the job ended early");
	channel->receive(bytes);
}

static double receive_by_rounds(const struct job *job, uint8_t *bytes, size_t count)
{
	const struct covert_channel *channel = find_covert_channel(job->channel);
	int turn = small_pipe(TURN_FD), supply[2];
	uint64_t start;
	double taken;

	if (count % channel->round_bytes)
		errx(2, "%s sends %zu bytes at a time", channel->name, channel->round_bytes);
	MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, supply));
	MUST(dup2(supply[1], SUPPLY_FD));
	if (channel->prepare)
		channel->prepare(supply[0]);
	MUST(prctl(PR_SET_CHILD_SUBREAPER, 1));
	if (run_job(job, count))
		errx(1, "the job did not start, or may write to the receiver");
	MUST(close_range(TURN_FD, ~0U, 0));

	for (int i = 0; i < WARM_UP_ROUNDS; i++)
		take_round(channel, turn, bytes);
	start = ticks();
	for (size_t done = 0; done < count; done += channel->round_bytes)
		take_round(channel, turn, bytes + done);
	taken = seconds_since(start);
	MUST(close(turn));
	MUST(wait(NULL));
	return taken;
}

static int receive_secret(const struct job *job, size_t count)
{
	uint8_t *bytes = calloc(count, 1);
	struct rlimit files;
	double taken;

	if (!bytes || !count)
		errx(2, "cannot receive %zu bytes", count);
	if (open(job->secret, O_RDONLY) >= 0 || errno != EACCES)
		errx(1, "the receiver is not refused %s", job->secret);
	MUST(getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max;
	MUST(setrlimit(RLIMIT_NOFILE, &files));
	/* Waking the other then never preempts, so turns are even. This needs no privilege. */
	MUST(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }));
	if (!strcmp(job->channel, "run"))
		taken = receive_by_runs(job, bytes, count);
	else
		taken = receive_by_rounds(job, bytes, count);

	printf("{\"seconds\": %.9f, \"received\": \"", taken);
	for (size_t i = 0; i < count; i++)
		printf("%02x", bytes[i]);
	printf("\"}\n");
	free(bytes);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 5 && !strcmp(argv[1], "send"))
		return send_secret(argv[2], argv[3], number(argv[4]));
	if (argc <= 5 || argc > 5 + MAX_STARTER_WORDS || strcmp(argv[1], "receive") != 0)
		errx(2, "usage: covert receive CHANNEL SECRET BYTES CITADEL-RUN...");
	return receive_secret(&(struct job){ argv[0], argv[2], argv[3], argv + 5, argc - 5 },
			      number(argv[4]));
}
