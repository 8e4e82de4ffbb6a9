/* SPDX-License-Identifier: Apache-2.0 */
/* Making an archive, from the pieces that a reader for each label sends. */
#ifndef CITADEL_CLI_BACKUP_GATHER_H
#define CITADEL_CLI_BACKUP_GATHER_H

#include <stdbool.h>
#include <stdint.h>

#include "cli/backup/plan.h"

#define MAX_CAUSES 32

struct outcome {
	/* Of the tar stream. */
	uint64_t bytes;
	uint64_t unread;
	/* The last of these counts all that found no room. */
	struct cause {
		char *text;
		uint64_t files;
		bool unread;
	} causes[MAX_CAUSES];
};

void outcome_free(struct outcome *outcome);

/* Returns 0 if `file` now holds an archive, though files may be unread; or complains. */
int gather(const struct plan *plan, int file, struct outcome *outcome);

#endif
