/* SPDX-License-Identifier: Apache-2.0 */
/* What the gateway may do for a process. */
#ifndef CITADEL_COMMON_POLICY_REACH_H
#define CITADEL_COMMON_POLICY_REACH_H

#include "common/policy/policy.h"

struct policy_reach {
	/* Its credentials have names, and no secrets yet. */
	Citadel__Reach reply;
	/* For the record, whether it was allowed or not. The first points to the second. */
	Citadel__Question question;
	Citadel__Destination destination;
	/* The site with its whole path, which the record may cut short. */
	ProtobufCBinaryData asked;
	/* The label has both kinds of tag, so the answer needs a record as well as the request. */
	bool both_ways;
	/* Why it is refused, if not for want of a row; or NULL. */
	const char *cause;
};

/* Judges @call, and the pass that @relay asks for. Fails only if it cannot say. */
MUST_CHECK bool policy_reach(struct policy *policy, const Citadel__Relay *relay,
			     const Citadel__ReachCall *call, uint64_t now, struct arena *arena,
			     struct policy_reach *reach, struct problem *problem);

/* Could any `https://` row count for @subject, or for a program that it runs? */
bool policy_has_requests(struct policy *policy, const Citadel__Subject *subject, uint64_t now);

#endif
