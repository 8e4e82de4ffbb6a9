// SPDX-License-Identifier: Apache-2.0
/*
 * usage: ipc plain|labelled pipe|unix|tcp threads|processes ROUNDS BUFFER BYTES
 *
 * Times rounds in which a writer sends BYTES to a reader, BUFFER at a time, and prints JSON.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "perf/guest/bench.h"

/* TCP takes these to grow its windows. */
#define WARM_UP 3
#define MAX_BUFFER (1 << 20)
#define MAX_ROUNDS 1000
/* The most that net.core.rmem_max and wmem_max allow by default. The kernel doubles it. */
#define TCP_BUFFER (208 << 10)

static struct line near, far;
static int ends[2];
static size_t buffer_size;

/*
 * With buffers that the kernel tunes, one connection merges small writes into a few segments and
 * the next sends a segment for each, at a much higher cost. With fixed ones, all do the same work.
 */
static void open_steady_tcp(int pair[2])
{
	const int size = TCP_BUFFER;

	open_tcp(pair);
	MUST(setsockopt(pair[0], SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)));
	MUST(setsockopt(pair[1], SOL_SOCKET, SO_SNDBUF, &size, sizeof(size)));
}

static void *write_rounds(void *unused)
{
	static char buffer[MAX_BUFFER];

	memset(buffer, 'x', buffer_size);
	for (;;)
		for (size_t left = hear(&far); left;)
			left -= MUST(
				write(ends[1], buffer, left < buffer_size ? left : buffer_size));
	return unused;
}

static uint64_t read_round(size_t bytes)
{
	static char buffer[MAX_BUFFER];
	uint64_t start = ticks();

	tell(&near, bytes);
	while (bytes) {
		size_t got = MUST(read(ends[0], buffer, buffer_size));

		if (!got)
			errx(1, "the writer has gone");
		bytes -= got;
	}
	return ticks() - start;
}

/* Threads have one label, so what they write to an unlabelled channel needs a release. */
static void start_thread(void (*open_channel)(int ends[2]))
{
	pthread_t thread;

	open_channel(ends);
	/* A channel that the process alone held would take on its label. */
	if (!fork_helper())
		for (;;)
			pause();
	take_level(open_channel == open_steady_tcp ? HIGH : OPEN);
	if (pthread_create(&thread, NULL, write_rounds, NULL))
		errx(1, "cannot start a thread");
}

/* Data goes up through a LOW channel; or by TCP, down to the network and up again. */
static void start_process(void (*open_channel)(int ends[2]))
{
	take_level(LOW);
	open_channel(ends);
	if (!fork_helper()) {
		take_level(open_channel == open_steady_tcp ? LOW : EMPTY);
		write_rounds(NULL);
	}
	take_level(HIGH);
}

int main(int argc, char **argv)
{
	void (*open_channel)(int ends[2]) = open_steady_tcp;
	uint64_t samples[WARM_UP + MAX_ROUNDS];
	size_t rounds, bytes;

	if (argc != 7)
		errx(2,
		     "usage: ipc plain|labelled pipe|unix|tcp threads|processes ROUNDS BUFFER BYTES");
	rounds = number(argv[4]);
	buffer_size = number(argv[5]);
	bytes = number(argv[6]);
	if (rounds > MAX_ROUNDS || !buffer_size || buffer_size > MAX_BUFFER)
		errx(2, "at most %d rounds, and a buffer of 1 to %d bytes", MAX_ROUNDS, MAX_BUFFER);
	if (!strcmp(argv[1], "labelled"))
		use_labels();
	if (strcmp(argv[2], "tcp"))
		open_channel = strcmp(argv[2], "pipe") ? open_socket_pair : open_pipe;
	make_line(&near, &far);
	(strcmp(argv[3], "threads") ? start_process : start_thread)(open_channel);

	for (size_t i = 0; i < WARM_UP + rounds; i++)
		samples[i] = read_round(bytes);
	printf("{");
	print_list("rounds", samples + WARM_UP, rounds);
	printf(", \"ticks_per_nanosecond\": %f}\n", ticks_per_nanosecond());
	return 0;
}
