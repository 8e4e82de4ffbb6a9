/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What each user's processes have lacked rows for, so that the user can ask. The log has the same,
 * but only the owner can read that. It is kept in memory, until the next apply.
 *
 * Each user and label has a list of its own, and one with a secrecy tag never pushes out one
 * without.
 */
#ifndef CITADEL_MONITOR_CORE_WANTS_H
#define CITADEL_MONITOR_CORE_WANTS_H

#include "common/policy/policy.h"
#include "log.pb-c.h"

/* Of lists with a secrecy tag, and as many without; and of either that count against one user. */
#define WANTS_MAX_LISTS 128
#define WANTS_MAX_USER_LISTS 16

struct wants {
	/* Those without a secrecy tag, and those with. The one that was added to last comes first.
	 */
	struct want_list *lists[2][WANTS_MAX_LISTS];
};

/* @event is NULL if it was lost. */
void wants_add(struct wants *wants, struct policy *policy, const Citadel__Subject *subject,
	       const Citadel__LogEvent *event, uint64_t time, uint64_t count);
/* The answer to a WantsCall, or NULL. It is valid until @wants changes. */
Citadel__Wants *wants_find(const struct wants *wants, struct policy *policy,
			   const Citadel__Subject *caller, uint32_t index);
void wants_clear(struct wants *wants);

#endif
