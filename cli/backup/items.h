/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The entries of an archive, each checked before it is given: its path stays inside, lies in a
 * folder that the archive has made, and comes only once; and it says what its tags are.
 */
#ifndef CITADEL_CLI_BACKUP_ITEMS_H
#define CITADEL_CLI_BACKUP_ITEMS_H

#include <archive.h>
#include <archive_entry.h>

#include "calls.pb-c.h"
#include "cli/backup/format.h"
#include "cli/util/list.h"

#define NO_TAGS "{\"secrecy\":[],\"integrity\":[]}"

/* Start with `tar` and `only`. */
struct items {
	struct archive *tar;
	/* The one folder or file that is wanted, or "" for all. */
	const char *only;

	/* The present item. Its paths start from the folder that is restored into, which is ".". */
	struct archive_entry *entry;
	/* As TAGS_ATTRIBUTE has them. NULL for a note, whose content is its text. */
	const char *tags;
	/* They are not those of the folder that it is in. */
	bool differs;
	/* Once items_next() has failed. */
	const char *fault;

	uint64_t count;
	char last[MAX_NAME + 1];
	bool last_is_folder;
	/* Those of the last entry and of the folders above it, by depth. */
	char *tags_at[MAX_NAME / 2 + 1];
};

/* Returns false at the end, or with a fault. */
bool items_next(struct items *items);
void items_free(struct items *items);

struct tags {
	struct list secrecy, integrity;
};

/* Adds those that `text` has, as TAGS_ATTRIBUTE does. False if it is malformed. */
bool tags_read(struct tags *tags, const char *text);
/* It borrows from `tags`. */
Citadel__Label tags_as_label(const struct tags *tags);
void tags_clear(struct tags *tags);

#endif
