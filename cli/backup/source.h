/* SPDX-License-Identifier: Apache-2.0 */
/* The reading end of an archive: it decrypts and hashes, and gives the tar stream's entries. */
#ifndef CITADEL_CLI_BACKUP_SOURCE_H
#define CITADEL_CLI_BACKUP_SOURCE_H

#include <archive.h>

#include "cli/backup/age.h"
#include "cli/backup/format.h"
#include "cli/files/progress.h"

struct source {
	crypto_generichash_state hash;
	struct archive *tar;
	struct age age;
	struct meter meter;
	/* The first `given` bytes have been hashed. The last that have come may be the trailer. */
	char *buffer;
	size_t given, filled;
	/* Set by source_close(). */
	uint8_t digest[crypto_generichash_BYTES];
	struct trailer trailer;
};

/* Returns 0, or complains and returns -1. `doing` is for showing progress, and may be NULL. */
int source_open(struct source *source, int file, const struct list *identities, const char *doing);

/* Reads on to the end. Returns NULL, or why the file could not be decrypted whole. */
char *source_close(struct source *source);

#endif
