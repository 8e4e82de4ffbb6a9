/* SPDX-License-Identifier: Apache-2.0 */
/* Making changes last: in the store, in the log, and in what the kernel is told of both. */
#ifndef CITADEL_MONITOR_CORE_COMMIT_H
#define CITADEL_MONITOR_CORE_COMMIT_H

#include "monitor/core/monitor.h"

/* store_commit(), after which the kernel is told the new version. */
MUST_CHECK bool monitor_commit(struct monitor *monitor, struct problem *problem);
/* The same, for what follows from an act of the owner's. It may use the reserved space. */
MUST_CHECK bool monitor_commit_owners(struct monitor *monitor, struct problem *problem);

/*
 * For each act of the owner's: waits until the disk has a record of @kind in the log, and then
 * commits the changes that are in the database, among them the act's serial. On failure the act has
 * not been carried out, and the caller rolls back.
 */
MUST_CHECK bool monitor_commit_act(struct monitor *monitor, Citadel__LogKind kind,
				   struct problem *problem, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

/* Its first half alone. The act must then be committed, or the process must end. */
MUST_CHECK bool monitor_record_act(struct monitor *monitor, Citadel__LogKind kind, const char *text,
				   struct problem *problem);

#endif
