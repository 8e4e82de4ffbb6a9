/* SPDX-License-Identifier: Apache-2.0 */
/* Policies under which the monitor could not start again, so that no other could be applied. */
#ifndef CITADEL_CLI_ANALYSIS_LOCKOUT_H
#define CITADEL_CLI_ANALYSIS_LOCKOUT_H

#include "cli/analysis/catalog.h"
#include "common/util/problem.h"

/* Fails at the first `paths` row that would lock it out. `state` is the monitor's folder. */
MUST_CHECK bool check_lockout(const struct catalog *catalog, const char *state,
			      struct problem *problem);

#endif
