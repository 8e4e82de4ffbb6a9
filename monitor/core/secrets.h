/* SPDX-License-Identifier: Apache-2.0 */
/* The secrets in the store. As with any use of struct sql, check sql_succeeded() afterwards. */
#ifndef CITADEL_MONITOR_CORE_SECRETS_H
#define CITADEL_MONITOR_CORE_SECRETS_H

#include "calls.pb-c.h"
#include "common/util/arena.h"
#include "common/util/sql.h"

/* @sealed is as in a SecretOrder. Fails if the secret is new and there is no room. */
MUST_CHECK bool secrets_set(struct sql *sql, const char *name, ProtobufCBinaryData sealed,
			    uint64_t now, struct arena *arena, struct problem *problem);
/* Fails if there is none of that name. */
MUST_CHECK bool secrets_remove(struct sql *sql, const char *name, struct problem *problem);

/* Wraps any that an earlier version has left as they are, and says whether there were. */
MUST_CHECK bool secrets_wrap_old(struct sql *sql, bool *found, struct problem *problem);

/* No bytes if there is none. @arena will be wiped. */
ProtobufCBinaryData secrets_read(struct sql *sql, const char *name, struct arena *arena);
/* NULL if @arena is exhausted. */
Citadel__Secrets *secrets_list(struct sql *sql, struct arena *arena);

/* For the data key that rotation_stage() took. */
MUST_CHECK bool secrets_rewrap(struct sql *sql, struct problem *problem);

#endif
