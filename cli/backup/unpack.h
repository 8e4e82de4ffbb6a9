/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The second reading of an archive, in a child that has the restore's own tag. Nobody else can look
 * into the folder until every file is on the disk and has its label.
 */
#ifndef CITADEL_CLI_BACKUP_UNPACK_H
#define CITADEL_CLI_BACKUP_UNPACK_H

#include "cli/backup/steps.h"

struct unpacking {
	const struct session *session;
	/* The secrecy tags that the folder had, and which all in it keep. */
	const struct tags *floor;
	/* Open with O_PATH. */
	int folder;
	/* It had the restore's tag already, from a restore that was cut off. */
	bool again;
	/* The encrypted archive, from a pipe. */
	int archive;
	const char *only;
	const unsigned char *digest;
};

/* Such a child can say nothing but its exit status: 0, an errno below these, or one of these. */
enum {
	/* These leave the folder as it was. */
	UNPACK_NO_LABEL = 120,
	UNPACK_NOT_EMPTY,
	UNPACK_OTHER_ARCHIVE,
	/* It has the restore's tag still. */
	UNPACK_UNFINISHED,
	/* It is finished, but for some ACLs, xattrs, owners or times. */
	UNPACK_INEXACT,
};

/* Each is for in_child(), and takes a struct unpacking. The first only looks. */
int unpack_check_empty(const void *unpacking);
int unpack(const void *unpacking);

/* Returns 0 or an exit status. */
int folder_check_empty(int folder);

#endif
