/* SPDX-License-Identifier: Apache-2.0 */
/*
 * How `citadel` calls citadel-isolate, once it has taken on the run's label:
 *
 *	citadel-isolate run LAYER FD [KEEP]... -- ARG0 [ARG]...
 *	citadel-isolate remove LAYER
 *
 * The first makes the namespaces, gives up its capabilities, and executes the program that is open
 * as FD. That program's children are in the new pid namespace. Each KEEP is an absolute path with
 *no link in it, which is to stay as it is although something above it is covered.
 */
#ifndef CITADEL_ISOLATE_PROTOCOL_H
#define CITADEL_ISOLATE_PROTOCOL_H

#include <linux/magic.h>

/* From the folder that `citadel` is in. */
#define ISOLATE_HELPER "../libexec/citadel-ifc/citadel-isolate"

/* Below the home folder. It has a folder for each layer, whose name is the LAYER above. */
#define ISOLATE_LAYERS ".local/state/citadel/homes"
#define ISOLATE_NAME_LENGTH 32
/* What a layer can be on: ext4, XFS, Btrfs, F2FS, tmpfs and ZFS. */
#define ISOLATE_FILE_SYSTEMS                                                                 \
	EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC, \
		0x2fc12fc1
/* In place of a name: a layer that ends with the run; and the home folder as it is. */
#define ISOLATE_TEMPORARY "temporary"
#define ISOLATE_NO_LAYER "none"

#define ISOLATE_MAX_KEPT 256

/* Tells the program the pid of the namespace's init. Killing that ends all that is in it. */
#define ISOLATE_INIT_VARIABLE "CITADEL_INIT"

/* Its own exit statuses. A labelled process may be unable to print. */
enum {
	ISOLATE_IN_USE = 124,
	ISOLATE_FAILED = 125,
};

#endif
