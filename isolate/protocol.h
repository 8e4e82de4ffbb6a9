/* SPDX-License-Identifier: Apache-2.0 */
/*
 * How `citadel` calls citadel-isolate, once it has taken on the run's label:
 *
 *	citadel-isolate run LAYER FD [KEEP]... -- ARG0 [ARG]...
 *	citadel-isolate join NETWORK LAYER FD [KEEP]... -- ARG0 [ARG]...
 *	citadel-isolate remove LAYER
 *
 * The first makes the namespaces, gives up its capabilities, and executes the program that is open
 * as FD. That program's children are in the new pid namespace. Each KEEP is an absolute path with
 * no link in it, which is to stay as it is although something above it is covered. If the caller
 * has a label, the network is connected to the gateway for as long as that program runs.
 *
 * The second does the same, but shares the network with the other runs that have its name, and the
 * caller's user and label.
 */
#ifndef CITADEL_ISOLATE_PROTOCOL_H
#define CITADEL_ISOLATE_PROTOCOL_H

#include <linux/magic.h>
#include <stdbool.h>

/* From the folder that `citadel` is in. */
#define ISOLATE_HELPER "../libexec/citadel-ifc/citadel-isolate"

/* The shared places that a run finds empty. */
#define ISOLATE_EMPTIED "/tmp", "/var/tmp", "/dev/shm"

/* Below the home folder. It has a folder for each layer, whose name is the LAYER above. */
#define ISOLATE_LAYERS ".local/state/citadel/homes"
#define ISOLATE_NAME_LENGTH 32
/* In place of a name: a layer that ends with the run; and the home folder as it is. */
#define ISOLATE_TEMPORARY "temporary"
#define ISOLATE_NO_LAYER "none"

#define ISOLATE_MAX_KEPT 256
#define ISOLATE_MAX_NETWORK 64

/* Tells the program the pid of the namespace's init. Killing that ends all that is in it. */
#define ISOLATE_INIT_VARIABLE "CITADEL_INIT"

/* Can a layer be on that type of file system? The last is ZFS. */
static inline bool isolate_can_use(long type)
{
	return type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC ||
	       type == F2FS_SUPER_MAGIC || type == TMPFS_MAGIC || type == 0x2fc12fc1;
}

/* Its own exit statuses. A labelled process may be unable to print. */
enum {
	ISOLATE_IN_USE = 124,
	ISOLATE_FAILED = 125,
};

#endif
