/* SPDX-License-Identifier: Apache-2.0 */
/* The store's keys for signing. Check sql_succeeded() afterwards. */
#ifndef CITADEL_MONITOR_CORE_SIGNING_KEYS_H
#define CITADEL_MONITOR_CORE_SIGNING_KEYS_H

#include "common/util/sql.h"
#include "monitor/crypto/wrapped.h"
#include "order.pb-c.h"

/* Carries out @order, whose name has been checked. A key is never replaced. */
MUST_CHECK bool signing_keys_change(struct sql *sql, const Citadel__KeyOrder *order, uint64_t now,
				    struct problem *problem);

MUST_CHECK bool signing_keys_read(struct sql *sql, const char *name, struct signing_key *key,
				  struct problem *problem);

/* NULL if the arena is exhausted. None is marked as usable. */
Citadel__Keys *signing_keys_list(struct sql *sql, struct arena *arena);

/* For the data key that rotation_stage() took. */
MUST_CHECK bool signing_keys_rewrap(struct sql *sql, struct problem *problem);

#endif
