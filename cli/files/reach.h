/* SPDX-License-Identifier: Apache-2.0 */
/* Reaches files that may lie inside labelled directories, for `ls`, `label` and `repair`. */
#ifndef CITADEL_CLI_FILES_REACH_H
#define CITADEL_CLI_FILES_REACH_H

#include <citadel/citadel.h>
#include <jansson.h>

#include "cli/util/arguments.h"

/*
 * Deals with one file, open with O_PATH. It runs in a child, so it can change no variable. Returns
 * 0, or complains and returns -1. Under --json it may put an object in *json, which is printed as
 * an item of an array, with the path added.
 */
typedef int (*visitor)(const void *context, const char *path, int fd, json_t **json);

/* Visits each operand, through a final symbolic link if `follow`. Returns the exit status. */
int reach_each(const struct arguments *arguments, bool follow, visitor visit, const void *context);

/* Has this process a secrecy tag? */
bool has_secrecy(void);

/*
 * Adds to `tags` those that this process lacks of the first directory on `path` that has any, and
 * says whether there is one. A final link is not followed.
 */
bool find_tags_in_way(const char *path, struct list *tags);

/*
 * An overlay reads a file's xattrs when it first finds it, so until then even its name is refused
 * to a process that lacks its tags. If that is so of `path`, this fills `tags` with them, from the
 * record of the refusal. `folder` is as for openat().
 */
bool find_tags_in_overlay(int folder, const char *path, struct list *tags);

/* For visitors that relabel. The first is for a tree; the second complains of what was left out. */
void warn_of_link(const char *path, int fd);
int check_labelling(const char *path, const struct citadel_labelling *counts);

#endif
