/* SPDX-License-Identifier: Apache-2.0 */
/* The secrets in the store. As with any use of struct sql, check sql_succeeded() afterwards. */
#ifndef CITADEL_MONITOR_CORE_SECRETS_H
#define CITADEL_MONITOR_CORE_SECRETS_H

#include "calls.pb-c.h"
#include "common/util/arena.h"
#include "common/util/sql.h"

/* Fails if it is new and there is no room. */
MUST_CHECK bool secrets_set(struct sql *sql, const char *name, ProtobufCBinaryData value,
			    uint64_t now, struct problem *problem);
/* Fails if there is none of that name. */
MUST_CHECK bool secrets_remove(struct sql *sql, const char *name, struct problem *problem);

/* No bytes if there is none. */
ProtobufCBinaryData secrets_read(struct sql *sql, const char *name, struct arena *arena);
/* NULL if @arena is exhausted. */
Citadel__Secrets *secrets_list(struct sql *sql, struct arena *arena);

#endif
