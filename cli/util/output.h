/* SPDX-License-Identifier: Apache-2.0 */
/* The files that commands write for someone to carry. */
#ifndef CITADEL_CLI_UTIL_OUTPUT_H
#define CITADEL_CLI_UTIL_OUTPUT_H

#include <stdbool.h>

#include "cli/util/file.h"

struct output_kind {
	/* With its article. */
	const char *name;
	/* How every such file starts. */
	const char *start;
};

extern const struct output_kind output_bundle, output_order;

/* Is it "-"? Then nothing else may be printed. NULL is allowed. */
bool is_standard_output(const char *path);

/*
 * Only an empty file or one of the same kind is replaced, so a slip cannot cost a policy or a key.
 * These return 0, or complain and return -1. The first only says whether the second would refuse.
 */
int output_check(const struct output_kind *kind, const char *path);
int output_save(const struct output_kind *kind, const char *path, writer write_content,
		const void *content);

#endif
