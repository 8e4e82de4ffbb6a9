/* SPDX-License-Identifier: Apache-2.0 */
/* A new folder that appears whole or not at all, and replaces nothing. */
#ifndef CITADEL_CLI_REVIEW_FOLDER_H
#define CITADEL_CLI_REVIEW_FOLDER_H

#include "cli/review/apart.h"
#include "cli/review/contents.h"

/* Start with { .fd = -1 }. */
struct new_folder {
	const char *destination;
	/* A private folder beside the destination, and the folder in it that will be moved there.
	 */
	char *shell, *path;
	int fd;
};

/* These return 0, or complain and return -1. */
int new_folder_start(struct new_folder *draft, const char *destination);
int new_folder_finish(const struct new_folder *draft);

/* Also removes all that was not finished. */
void new_folder_free(struct new_folder *draft);

#define AUTO_NEW_FOLDER __attribute__((cleanup(new_folder_free)))

/* Makes the folders that `name` lies in. A failure shows when `name` is used. */
void make_folders_for(int folder, const char *name);

/* Writes the files into a folder that only this user can change. `path` is for messages. */
bool write_files(const struct contents *contents, int folder, const char *path,
		 struct failure *failure);

#endif
