/* SPDX-License-Identifier: Apache-2.0 */
/* A process that reads, for a backup, the files that one label lets it. */
#ifndef CITADEL_CLI_BACKUP_READER_H
#define CITADEL_CLI_BACKUP_READER_H

#include <sys/stat.h>

#include "cli/backup/plan.h"

/*
 * In a new child: takes on `secrecy`, and serves the gatherer on `channel` until that closes. The
 * file `archive` is left out.
 */
__attribute__((noreturn)) void reader_run(int channel, const char *const *secrecy,
					  const struct plan *plan, const struct stat *archive);

#endif
