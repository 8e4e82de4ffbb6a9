/* SPDX-License-Identifier: Apache-2.0 */
/* The first reading of an archive, which writes nothing and finds all that could be wrong. */
#ifndef CITADEL_CLI_BACKUP_SCAN_H
#define CITADEL_CLI_BACKUP_SCAN_H

#include "cli/backup/items.h"
#include "cli/keys/keys.h"

struct scan {
	/* What to read, and how. */
	const char *path;
	int file;
	const char *only;
	const struct list *identities;
	/* If given, this machine's policy must allow each label with these tags added. */
	const struct tags *floor;
	/* If given, it is called for each item. */
	void (*show)(const struct items *items, void *context);
	void *context;

	/* What was found. The seal is good, but it is for the caller to trust its monitor. */
	unsigned char digest[crypto_generichash_BYTES];
	unsigned char identity[CITADEL_KEY_SIZE], monitor_key[CITADEL_KEY_SIZE];
	uint64_t time, files, unread;
	/* Every integrity tag, and the first secrecy tags. */
	struct tags tags;
	/* What stands in the way of restoring it, if anything. It counts only once it is trusted.
	 */
	char *obstacle;
};

/* Returns 0, or complains and returns -1. */
int scan_archive(struct scan *scan);
void scan_free(struct scan *scan);

#endif
