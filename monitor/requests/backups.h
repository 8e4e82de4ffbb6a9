/* SPDX-License-Identifier: Apache-2.0 */
/* What `citadel backup` and `citadel restore` need of the monitor. It never sees an archive. */
#ifndef CITADEL_MONITOR_REQUESTS_BACKUPS_H
#define CITADEL_MONITOR_REQUESTS_BACKUPS_H

#include "monitor/requests/handler.h"

handler_fn handle_backup, handle_reader, handle_restore;

#endif
