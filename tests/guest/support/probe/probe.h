/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A probe is a task in the guest that makes whatever system calls the host tells it to.
 *
 * Each probe has a connection to the hub, which the tests' policies release and endorse, so it
 * can be driven under any label. The hub passes messages to and from the host as lines of
 * "NUMBER HEX"; a line with no HEX means that the probe has gone.
 */
#ifndef PROBE_H
#define PROBE_H

#include <stdint.h>

#define HUB_FOLDER "/run/probe"
#define HUB_PATH HUB_FOLDER "/hub"
#define ARENA_SIZE 16384

/* Calls that are not system calls. */
enum {
	PROBE_CLONE = -1, /* flags: makes another probe, and gives its id */
	PROBE_COPY = -2,  /* to, from, length */
};

/* Added to a number in the i386 table, it makes the call as a 32-bit program would. */
#define PROBE_I386 (1L << 32)

/* The arena starts with `data`, and the first `back` bytes of it are returned. */
struct call {
	int64_t number;
	int64_t arguments[6];
	uint64_t back;
	uint8_t data[ARENA_SIZE];
};

/* A new probe sends one unasked: its task id, then in `data` the arena's address and its fd. */
struct result {
	int64_t value;
	uint8_t arena[ARENA_SIZE];
};

int run_hub(void);
int run_probe(void *inherited);

#endif
