/* SPDX-License-Identifier: Apache-2.0 */
/* Whether a policy's rows make sense. The CLI and the monitor run the same checks. */
#ifndef CITADEL_COMMON_ROWS_CHECK_H
#define CITADEL_COMMON_ROWS_CHECK_H

#include "bundle.pb-c.h"
#include "common/util/problem.h"

struct policy_settings {
	uint32_t lease_seconds;
	uint32_t wait_seconds;
	uint32_t tags_per_user;
	uint32_t labels_per_user;
	uint32_t submissions_per_user;
	uint32_t submission_days;
	bool permissive;
	bool refresh;
};

/*
 * Gives the line and cause of the first fault in @rows. Values must be canonical already (see
 * syntax.h), and words such as `add` in lower case. `monitor_key` and `serial` are not looked at.
 */
MUST_CHECK bool policy_check(const Citadel__Policy *rows, struct problem *problem);

/* The defaults, overridden by the `settings` of @rows. */
MUST_CHECK bool policy_read_settings(const Citadel__Policy *rows, struct policy_settings *settings,
				     struct problem *problem);

#endif
