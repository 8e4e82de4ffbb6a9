/* SPDX-License-Identifier: Apache-2.0 */
/* The parts of the porter. Each says why and exits if it cannot go on. */
#ifndef BOX_PORTER_PORTER_H
#define BOX_PORTER_PORTER_H

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "box/porter/protocol.h"
#include "isolate/isolate.h"

#define MAX_TAGS 64
#define MAX_TREES 128
#define NANOSECONDS 1000000000
#define CHUNK_SIZE 65536

/* Only a process that may override file modes can enter it, and so no run. */
#define PRIVATE "/.citadel"

/* The command line. The lists end with NULL. */
struct orders {
	uid_t uid;
	gid_t gid;
	const char *tags[MAX_TAGS + 1], *trees[MAX_TREES + 1];
	const char *layer;
	bool fresh;
};

/* entries.c */

/* Reads an entry and its path from standard input. Returns false at the end. */
bool entry_read(struct entry *entry, char path[PATH_MAX]);
void content_read(void *buffer, size_t size);
struct entry entry_of(const struct stat *file);
/* Writes it to standard output with the path, which may be "". */
void entry_write(struct entry entry, const char *path);
void content_write(const void *buffer, size_t size);
/* The folder that holds `path`, reached by no link, or -1. It stays open until the next call. */
int folder_of(const char *path, const char **name);

/* put.c */

void put_entries(void);

/* get.c */

void scan(const char *path);
void get_entries(void);
/* Writes the entry and content of an open regular file, and closes it. */
void send_file(int fd);

/* publish.c */

/* Call it under the tags, which it drops. */
void publish_entries(const struct orders *orders);

/* view.c */

/* For a process that has no label yet. */
void layer_make(const struct orders *orders);
void view_enter(const struct orders *orders);
/* Names the files that the layer hides although they have changed since. Call it before that. */
void layer_warn(const struct orders *orders);

#endif
