/* SPDX-License-Identifier: Apache-2.0 */
/* Waiting for the data key, with no link and no store, and answering the mailbox meanwhile. */
#ifndef CITADEL_MONITOR_STANDBY_H
#define CITADEL_MONITOR_STANDBY_H

#include "monitor/store/folder.h"

/* Returns true once @folder has its keys, and false if a signal says to stop. */
MUST_CHECK bool standby(struct folder *folder, Citadel__Stage stage, const char *cause);

/* Tells clients that no monitor is waiting. */
void standby_remove_mailbox(const struct folder *folder);

#endif
