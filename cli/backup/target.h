/* SPDX-License-Identifier: Apache-2.0 */
/* The folder that an archive is restored into, as the unlabelled parent sees it. */
#ifndef CITADEL_CLI_BACKUP_TARGET_H
#define CITADEL_CLI_BACKUP_TARGET_H

#include "cli/backup/scan.h"
#include "cli/backup/steps.h"

struct target {
	const char *path;
	/* Open with O_PATH, or -1 if it is still to be made. */
	int fd;
	/* Its own secrecy tags; and the tag of a restore that was cut off there, or NULL. */
	struct tags floor;
	char *unfinished;
};

/* These return 0, or complain and return -1. The first changes nothing. */
int target_look(struct target *target, const char *path);
int target_fill(struct target *target, const struct session *session, const struct scan *scan);
void target_free(struct target *target);

#endif
