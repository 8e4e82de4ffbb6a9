/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Which labels may be linked to a peer. Permissive mode and trials link nothing, since the other
 * host has to agree on rows too.
 */
#ifndef CITADEL_COMMON_POLICY_LINKING_H
#define CITADEL_COMMON_POLICY_LINKING_H

#include "common/policy/peers.h"
#include "peer.pb-c.h"

/* Do rows let every tag of the subject's label go to that peer, or come from it? */
bool policy_may_link(struct policy *policy, const Citadel__Subject *subject, uint32_t peer,
		     uint64_t now);

/* What the rows alone say to a peer that offers a label with this tag, whoever the user is. */
Citadel__PeerVerdict policy_judge_offered_tag(struct policy *policy, uint32_t peer,
					      const char *name, bool integrity);

#endif
