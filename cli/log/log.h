/* SPDX-License-Identifier: Apache-2.0 */
/* What the parts of `citadel log` share. */
#ifndef CITADEL_CLI_LOG_LOG_H
#define CITADEL_CLI_LOG_LOG_H

#include "cli/keys/keys.h"
#include "cli/log/entry.h"
#include "cli/log/head.h"
#include "cli/log/ring.h"
#include "cli/util/arguments.h"

struct log {
	const struct arguments *arguments;
	struct ring ring;
	/* Whether the monitor has vouched for `head`. */
	bool has_head;
	struct head head;
};

/* These return 0, or complain and return -1. */

/* read.c */
int log_read(struct log *log, const struct filter *filter);

/* verify.c */
int log_verify(const struct log *log);

/* memory.c: the head that the last successful --verify saw, in KEY.log. It has no time. */

/* Finds nothing if the file is about another monitor. */
enum found memory_load(const struct log *log, struct head *head);
/* Does nothing if the key's folder does not exist. */
int memory_save(const struct log *log);
/* The caller frees it. */
char *memory_path(const struct log *log);

#endif
