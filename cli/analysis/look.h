/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Looks at this machine's files without touching a labelled one. That would leave a refusal on
 * record or, by an `automatic` grant, label this process.
 */
#ifndef CITADEL_CLI_ANALYSIS_LOOK_H
#define CITADEL_CLI_ANALYSIS_LOOK_H

#include <limits.h>
#include <sys/types.h>

#include "cli/util/list.h"

struct sight {
	enum {
		SIGHT_FOUND,
		SIGHT_MISSING,
		/* It is labelled, or is behind a directory that is labelled or closed. */
		SIGHT_HIDDEN
	} outcome;
	/* If it was found. */
	mode_t mode;
	/* With symbolic links followed as far as they could be seen. */
	char path[2 * PATH_MAX];
};

/* `path` is absolute. The symbolic links on the way are added to `links`, unless that is NULL. */
void look_at(const char *path, struct sight *sight, struct list *links);

/* Is the file at `path`, which look_at() has found, an ELF program? -1 if it cannot be read. */
int is_elf(const char *path);

/* Adds the paths of the files in an unlabelled folder that have `tag`. It looks at 10,000. */
void list_tagged(const char *folder, const char *tag, struct list *found);

/* Is `path` the same as `top`, or below it? Both are canonical. */
bool is_within(const char *path, const char *top);

#endif
