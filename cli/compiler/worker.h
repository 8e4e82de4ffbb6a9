/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The child process that a policy's SQL runs in. SQLite does not bound how deep it recurses, nor
 * how long it takes over one step, and nothing else can stop it there.
 */
#ifndef CITADEL_CLI_COMPILER_WORKER_H
#define CITADEL_CLI_COMPILER_WORKER_H

#include "cli/util/file.h"
#include "common/util/problem.h"

/* Writes its result to `fd`. */
typedef bool work_fn(void *argument, int fd, struct problem *problem);

/* Gives what `work` wrote, of at most `limit` bytes; or why it failed, however it ended. */
MUST_CHECK bool worker_run(work_fn *work, void *argument, size_t limit, struct buffer *result,
			   struct problem *problem);

/* In the child: the statement at `line` starts now; or, for 0, the last has ended. */
void worker_at(uint32_t line);

#endif
