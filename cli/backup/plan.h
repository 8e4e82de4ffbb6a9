/* SPDX-License-Identifier: Apache-2.0 */
/* The paths that a backup was given, as the names that they get in the archive. */
#ifndef CITADEL_CLI_BACKUP_PLAN_H
#define CITADEL_CLI_BACKUP_PLAN_H

#include <stddef.h>

struct root {
	/* The folder that `name` starts from: "/", or else a path that ends in "..", or "". */
	char *base;
	char *name;
};

/* In the order of the archive. None is inside another. */
struct plan {
	struct root *roots;
	size_t count;
};

/* Returns 0, or complains and returns -1. */
int plan_make(struct plan *plan, char *const *paths);
void plan_free(struct plan *plan);

/* How many roots, from `first` on, have the same first `length` bytes as whole components. */
size_t plan_alike(const struct plan *plan, size_t first, size_t length);

/* The name that `path` has in an archive: what follows its last "..", with no "." or stray slash.
 */
char *name_in_archive(const char *path);

/* As strcmp(), but a folder's own entries come before its next sibling. */
int compare_paths(const char *one, const char *other);

#endif
