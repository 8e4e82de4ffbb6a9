/* SPDX-License-Identifier: Apache-2.0 */
/* A policy's rows, from a file or from the monitor. Functions return 0, or complain and return -1.
 */
#ifndef CITADEL_CLI_COMPILER_DRAFT_H
#define CITADEL_CLI_COMPILER_DRAFT_H

#include <citadel/citadel.h>

#include "cli/compiler/schema.h"
#include "cli/util/file.h"
#include "common/formats/bundle.h"
#include "common/util/problem.h"

/* A policy on its way from a file to a bundle. */
struct draft {
	const char *name;
	struct buffer file;
	/* The rows, whether they were compiled or came in a bundle. */
	struct bundle policy;
	/* Set by compiling. A bundle does not record it. */
	struct hidden_tables hidden;
	unsigned char monitor_key[CITADEL_KEY_SIZE];
	/* Set by signing. */
	ProtobufCBinaryData bundle;
};

void draft_free(struct draft *draft);

#define AUTO_DRAFT __attribute__((cleanup(draft_free)))

/* As NAME:LINE: CAUSE, unless `line` is 0. */
int complain_at(const char *name, uint32_t line, const char *cause);

int read_draft(struct draft *draft, const char *path);
/* Of a file that has been read, and must be SQL. */
int compile_draft(struct draft *draft);

/* Checked rows from SQL, or from a bundle, whose signature is not looked at. */
int load_draft(struct draft *draft, const char *path);
/* Before the first `apply` there are no rows, and the serial is 0. */
int load_in_force(struct draft *draft);

#endif
