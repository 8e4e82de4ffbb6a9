/* SPDX-License-Identifier: Apache-2.0 */
/* citadel backup --store: a copy of the monitor's folder, taken while the monitor runs. */
#ifndef CITADEL_CLI_BACKUP_STORE_H
#define CITADEL_CLI_BACKUP_STORE_H

#include "cli/util/arguments.h"

/* Writes it to `output`, which must be given. Returns 0, or complains and returns -1. */
int backup_store(const struct arguments *arguments);

#endif
