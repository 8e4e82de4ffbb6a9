/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What the agent and the host say to each other on the virtio-serial port. The other end is
 * citadel_vm/agent.py; both come from one checkout, so there is no version.
 */
#ifndef VM_AGENT_PROTOCOL_H
#define VM_AGENT_PROTOCOL_H

#include <stdint.h>

#define MAX_PAYLOAD (1024 * 1024)
#define MAX_CHUNK (32 * 1024)
#define MAX_GROUPS 192
/* Of one stream of a paced command. */
#define MAX_UNTAKEN_CHUNKS 4

/* Streams have the numbers of the standard ones, and then comes a command's terminal. */
#define TERMINAL 3
#define STREAM_COUNT 4

enum message_type {
	/* From the host */
	MESSAGE_SPAWN = 1,  /* struct spawn_request */
	MESSAGE_STDIN = 2,  /* a chunk, sent only once the last was taken; empty for end of file */
	MESSAGE_SIGNAL = 3, /* int32_t, for the command's process group; any resets a connection */
	MESSAGE_RESIZE = 4, /* struct winsize */
	MESSAGE_OUTPUT_TAKEN = 5,  /* int32_t, the stream of which one chunk has been taken */
	MESSAGE_OUTPUT_UNREAD = 6, /* int32_t, a stream to close, as nothing reads it any more */
	MESSAGE_KEY = 7,	   /* int32_t, a signal that is to come from the terminal */
	MESSAGE_ACCEPT = 8,	   /* int32_t, a TCP port. Its next connection is a paced command */
	MESSAGE_CLOCK = 9,	   /* int64_t, the host's time in nanoseconds */

	/* From the agent */
	MESSAGE_HELLO = 16,
	MESSAGE_STARTED = 17, /* int32_t, the pid */
	MESSAGE_STDOUT = 18,  /* a chunk; empty when a connection has no more */
	MESSAGE_STDERR = 19,
	MESSAGE_STDIN_TAKEN = 20, /* int32_t, zero once nothing reads standard input */
	MESSAGE_EXITED = 21,	  /* int32_t, as a shell gives it; follows the command's output */
	MESSAGE_KILLED = 22,	  /* int32_t, the signal; MESSAGE_EXITED follows */
	MESSAGE_STOPPED = 23,	  /* int32_t, the signal */
	MESSAGE_ACCEPTED = 24,	  /* struct in6_addr, the address that was connected to */
	MESSAGE_TERMINAL = 25,	  /* a chunk, from a terminal that has neither output on it */
};

/* The first three, 1 << STDIN_FILENO and so on, keep that stream off the terminal. */
enum spawn_flag {
	/* Its output waits for MESSAGE_OUTPUT_TAKEN, so that a slow reader holds up no other. */
	SPAWN_PACED = 8,
	/* It can be stopped as under a shell, and its end follows a sync. See job.c. */
	SPAWN_JOB = 16,
	/* Standard error is the same pipe as standard output, which keeps their order. */
	SPAWN_MERGED = 32,
};

struct header {
	uint32_t type;
	uint32_t command; /* chosen by the host, never zero */
	uint32_t length;
};

struct spawn_request {
	uint32_t uid;
	uint32_t gid;
	uint32_t group_count;
	uint32_t groups[MAX_GROUPS];
	uint16_t rows; /* of its terminal, or zero for pipes */
	uint16_t columns;
	uint32_t flags;
	uint32_t argument_count;
	char strings[]; /* the working directory, the arguments, then the environment */
};

#endif
