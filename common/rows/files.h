/* SPDX-License-Identifier: Apache-2.0 */
/* Named files: the programs, directories, sockets and paths that a policy's rows name. */
#ifndef CITADEL_COMMON_ROWS_FILES_H
#define CITADEL_COMMON_ROWS_FILES_H

#include "bundle.pb-c.h"
#include "common/util/problem.h"
#include "link.pb-c.h"

struct policy_file {
	Citadel__NamedFileKind kind;
	/* The first line that names it. */
	uint32_t line;
	/* Points into the rows. */
	const char *path;
	/* The id by which questions name it. The caller fills it in, before policy_load(). */
	uint64_t id;
};

/* Each kind and path once, sorted by kind and then path. */
struct policy_files {
	struct policy_file *files;
	size_t count;
};

/* Release @list with policy_files_free(), whether or not this succeeds. */
MUST_CHECK bool policy_files_list(const Citadel__Policy *rows, struct policy_files *list,
				  struct problem *problem);

/* NULL if it is not listed. */
struct policy_file *policy_files_find(const struct policy_files *list, Citadel__NamedFileKind kind,
				      const char *path);

void policy_files_free(struct policy_files *list);

#endif
