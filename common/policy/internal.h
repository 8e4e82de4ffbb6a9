/* SPDX-License-Identifier: Apache-2.0 */
/* The state behind policy.h. Nothing outside this folder includes this. */
#ifndef CITADEL_COMMON_POLICY_INTERNAL_H
#define CITADEL_COMMON_POLICY_INTERNAL_H

#include "common/policy/index.h"
#include "common/policy/policy.h"
#include "common/util/sql.h"

struct policy {
	struct sql sql;
	policy_random_fn *random_bytes;
	struct cache *cache;
	struct index index;
	/* From policy_load() until policy_end_load(), the index of the rows before. */
	struct index replaced;
};

#endif
