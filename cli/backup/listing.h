/* SPDX-License-Identifier: Apache-2.0 */
/* Showing the owner what an archive has. */
#ifndef CITADEL_CLI_BACKUP_LISTING_H
#define CITADEL_CLI_BACKUP_LISTING_H

#include "cli/backup/scan.h"

/* Reads again an archive that `scan` has found good. Returns 0, or complains and returns -1. */
int list_archive(struct scan *scan, bool json);

#endif
