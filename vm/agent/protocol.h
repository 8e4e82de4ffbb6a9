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
#define MAX_GROUPS 32

enum message_type {
	/* From the host */
	MESSAGE_SPAWN = 1,  /* struct spawn_request */
	MESSAGE_STDIN = 2,  /* a chunk, sent only once the last was taken; empty for end of file */
	MESSAGE_SIGNAL = 3, /* int32_t, for the command's process group */
	MESSAGE_RESIZE = 4, /* struct winsize */

	/* From the agent */
	MESSAGE_HELLO = 16,
	MESSAGE_STARTED = 17, /* int32_t, the pid */
	MESSAGE_STDOUT = 18,
	MESSAGE_STDERR = 19,
	MESSAGE_STDIN_TAKEN = 20, /* int32_t, zero once nothing reads standard input */
	MESSAGE_EXITED = 21,	  /* int32_t, as a shell gives it; follows the command's output */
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
	uint32_t argument_count;
	char strings[]; /* the working directory, the arguments, then the environment */
};

#endif
