/* SPDX-License-Identifier: Apache-2.0 */
/* Lists the regular files of a tree that may have labelled folders. It follows no link. */
#ifndef CITADEL_CLI_REVIEW_WALK_H
#define CITADEL_CLI_REVIEW_WALK_H

#include <sys/types.h>

#include "cli/review/apart.h"

struct walk {
	/* The top folder, which may be O_PATH; and its path, for messages. */
	int top;
	const char *path;
	size_t most_files;
	/* Takes on the tags that this process lacks, before a folder is read. */
	bool (*admit)(void *context, const struct list *tags, struct failure *failure);
	void *context;
};

/* Fills `names` with paths below the top, sorted. Anything but a folder or a file is a failure. */
bool walk_tree(const struct walk *walk, struct list *names, struct failure *failure);

/* As openat(), but no part of `name` may be a link. With O_PATH it opens a final link itself. */
int open_below(int folder, const char *name, int flags);

/* Fails unless `mode` is that of a folder or a regular file. */
bool check_type(mode_t mode, const char *path, struct failure *failure);

/* The two with one slash between them; or the one that is not empty. */
char *join_path(const char *folder, const char *name);

/* The last part of `path`, whatever slashes follow it; or "" if that is "." or "..". */
char *last_name(const char *path);

#endif
