/* SPDX-License-Identifier: Apache-2.0 */
/* This machine's monitor, and the words for what it says of itself. */
#ifndef CITADEL_CLI_HOST_MONITOR_H
#define CITADEL_CLI_HOST_MONITOR_H

#include <citadel/citadel.h>

#include "cli/util/list.h"

struct host {
	const char *name;
	const char *keys_readable_by;
};

extern const struct host unknown_host;

/* These take the numbers of proto/calls.proto, and give "unknown" for any other. */
struct host host_of(unsigned int host);
const char *stage_name(unsigned int stage);

/* Is a monitor connected to this kernel? If not, it may be waiting for its data key. */
bool monitor_is_connected(void);

/* Is this an unlabelled process of root's? With no monitor to ask, root is taken to be one. */
bool is_admin(void);

/* NULL, without waiting, if this machine has no working monitor. */
struct citadel_monitor_status *local_monitor(void);

/* Copies the key that this machine's kernel has pinned, if there is one. */
bool pinned_key(unsigned char key[CITADEL_KEY_SIZE]);
/* Adds in hex the keys that the running monitor had before its last rotations, the latest first. */
void local_former_keys(struct list *keys);
/* The running monitor's, which after a rotation differs until the next boot; or else that. */
bool local_monitor_key(unsigned char key[CITADEL_KEY_SIZE]);

#endif
