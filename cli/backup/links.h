/* SPDX-License-Identifier: Apache-2.0 */
/* The files of a backup that have names which it has yet to meet. */
#ifndef CITADEL_CLI_BACKUP_LINKS_H
#define CITADEL_CLI_BACKUP_LINKS_H

#include "cli/backup/channel.h"

struct links {
	void *tree;
	size_t bytes;
};

/* The name under which the file is in the archive already, or "". */
char *links_meet(struct links *links, const struct link *link);
void links_free(struct links *links);

#endif
