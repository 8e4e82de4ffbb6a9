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

/* For visitors that relabel. The first is for a tree; the second complains of what was left out. */
void warn_of_link(const char *path, int fd);
int check_labelling(const char *path, const struct citadel_labelling *counts);

#endif
