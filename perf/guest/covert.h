/* SPDX-License-Identifier: Apache-2.0 */
/* A covert channel: what a labelled job does, and how an unlabelled receiver reads that. */
#ifndef PERF_GUEST_COVERT_H
#define PERF_GUEST_COVERT_H

#include "perf/guest/bench.h"

/* The job inherits the descriptors from here up. The receiver's own are all lower. */
enum {
	TURN_FD = 600,
	/* The job's end of a socket pair, by which it can be passed more. */
	SUPPLY_FD,
	FIRST_PIPE_FD,
};

#define MAX_ROUND_BYTES 256
/* These carry zeros and are not timed. They also use up the kernel's burst of locks. */
#define WARM_UP_ROUNDS 16

struct covert_channel {
	const char *name;
	size_t round_bytes;
	/* In the receiver, before the job starts, with its end of the socket pair. May be NULL. */
	void (*prepare)(int supply);
	/* One round each. They never run at the same time. */
	void (*send)(const uint8_t *bytes);
	void (*receive)(uint8_t *bytes);
};

/* Ends the program if there is none of that name. */
const struct covert_channel *find_covert_channel(const char *name);

/* Makes a pipe that one byte fills. Returns its writing end; the other becomes reading_fd. */
int small_pipe(int reading_fd);

#endif
