/* SPDX-License-Identifier: Apache-2.0 */
/* The file that carries the log to the owner's machine: see docs/log.md. */
#ifndef CITADEL_CLI_LOG_EXPORT_H
#define CITADEL_CLI_LOG_EXPORT_H

#include "cli/log/head.h"
#include "cli/log/ring.h"

/* These return 0, or complain and return -1. */

int export_save(const char *path, const struct signed_head *head, const struct ring *ring);

/* Opens `ring` on the file. Nothing in it has been checked yet. */
int export_open(const char *path, struct signed_head *head, struct ring *ring);

#endif
