/* SPDX-License-Identifier: Apache-2.0 */
/* The parts of citadel-isolate. Each says why and exits if it fails. */
#ifndef CITADEL_ISOLATE_ISOLATE_H
#define CITADEL_ISOLATE_ISOLATE_H

#include <stdbool.h>
#include <sys/types.h>

#include "isolate/protocol.h"

/* privilege.c */

/* Returns `result`, unless it is negative. `action` is what follows "cannot". */
int must(long result, const char *action);
/* Between these the capabilities count. Elsewhere the program can do only what its caller can. */
void privileges_raise(void);
void privileges_lower(void);
void privileges_drop(void);

/* mounts.c */

/* As openat2(). */
int open_resolving(int directory, const char *path, int flags, unsigned int resolve);
/* An O_PATH descriptor for what is at `path` with no link on the way, or -1. */
int open_plainly(int directory, const char *path);
/* A mount that is attached nowhere yet. `options` has names and values in turn, and ends with NULL.
 */
int mount_new(const char *type, const char *const *options);
/* The same, for a copy of the mount of `fd` from there down. */
int mount_copy(int fd, bool recursive);
/* Attaches and closes `mount`. What is missing of `path` is made, as the caller. */
void mount_place(int mount, const char *path);

/* network.c */

/* Brings up the loopback device. Returns whether every other address leads to the gateway. */
bool network_start(void);
/* Leaves that network for the shared one of this name, or else makes it that one. */
void network_share(const char *name);
/*
 * A mount, as mount_new() gives, of a copy of /etc/hosts with only its loopback addresses. It is
 * -1 if there are no others. Else /tmp is left covered.
 */
int network_hosts(void);

/* home.c */

struct home {
	char *path;
	int fd;
	/* For a layer that lasts: the user's folder, root's in it, and the file that each init
	 * locks. */
	int outer, layer, users;
};

#define NO_HOME                                                 \
	{                                                       \
		.fd = -1, .outer = -1, .layer = -1, .users = -1 \
	}

/* Finds the caller's home folder, and opens the layer. Other runs wait until home_joined(). */
struct home home_open(const char *layer);
/* Returns the overlay, as mount_new() does: that of a run that is using the layer, or a new one. */
int home_overlay(const struct home *home);
/* For the run's init, once the overlay is in place. */
void home_joined(const struct home *home);
void home_remove(const struct home *home);

#endif
