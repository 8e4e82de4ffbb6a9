/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Reserving flows ahead of their use
 */

#ifndef _SECURITY_CITADEL_RESERVE_H
#define _SECURITY_CITADEL_RESERVE_H

#include "request.h"

/* What the checks of a batch of flows have found, in place of acting on it. */
struct citadel_plan {
	/* Those that have no answer yet. */
	struct citadel_question questions[CITADEL_MAX_IN_FLIGHT];
	unsigned int count;
	/* The last check needs an automatic grant. */
	bool taints;
};

void citadel_plan_to_ask(struct citadel_plan *plan, const struct citadel_question *question);
int citadel_serve_reserve(struct citadel_exchange *exchange);

#endif /* _SECURITY_CITADEL_RESERVE_H */
