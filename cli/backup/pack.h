/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A reader's pieces of the tar stream, which go to its standard output. If that fails, the reader
 * exits, and the gatherer gives up.
 */
#ifndef CITADEL_CLI_BACKUP_PACK_H
#define CITADEL_CLI_BACKUP_PACK_H

#include "cli/backup/channel.h"

struct packed_file {
	const char *name;
	/* Open for reading, or with O_PATH for a link or a FIFO; and a path that leads to it. */
	int fd;
	const char *path;
	struct stat status;
	/* As TAGS_ATTRIBUTE has them. */
	const char *tags;
	/* The name that it has had in the archive already, or "". */
	const char *earlier;
};

void pack_start(void);
/* Returns 0 once the file has an entry, whole or not; or else -1 with errno set. */
int pack_file(const struct packed_file *file);
/* Tells the owner, in the archive, and the gatherer, without the name. */
void pack_note(enum word word, const char *name, const char *cause);
/* Sends what is still waiting, and then this. */
void pack_send(enum word word, const void *body, size_t size, int fd);

#endif
