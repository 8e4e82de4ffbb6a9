/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Each user's first attempt, since the last apply, to give a file a label by its xattr. The kernel
 * reports only those of unlabelled processes, so nothing here is secret.
 */
#ifndef CITADEL_MONITOR_CORE_LOST_LABELS_H
#define CITADEL_MONITOR_CORE_LOST_LABELS_H

#include "common/util/arena.h"
#include "common/util/sql.h"
#include "link.pb-c.h"

void lost_labels_note(struct sql *sql, const Citadel__Refusal *refusal);
void lost_labels_clear(struct sql *sql);
/* Adds to @status those that the caller of @relay may know of. */
void lost_labels_list(struct sql *sql, const Citadel__Relay *relay, Citadel__MonitorStatus *status,
		      struct arena *arena);

#endif
