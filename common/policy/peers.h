/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Peers, and which labels may be linked to them. A peer's id is the position of its row, from 1.
 * Permissive mode and trials link nothing, since the other host has to agree on rows too.
 */
#ifndef CITADEL_COMMON_POLICY_PEERS_H
#define CITADEL_COMMON_POLICY_PEERS_H

#include "common/policy/policy.h"
#include "common/rows/peer.h"
#include "peer.pb-c.h"

MUST_CHECK bool peers_load(struct policy *policy, const Citadel__Policy *rows,
			   struct problem *problem);

/* NULL if there is none. Valid until the next policy. */
const struct policy_peer *policy_peer(const struct policy *policy, uint64_t id);

/* These give an id, or 0. */
uint32_t policy_peer_named(const struct policy *policy, const char *name);
uint32_t policy_peer_with_key(const struct policy *policy, const uint8_t key[POLICY_PEER_KEY_SIZE]);
uint32_t policy_peer_at(const struct policy *policy, const Citadel__Destination *destination);

/* As the kernel would describe it. It points into @room. */
Citadel__Destination policy_peer_destination(const struct policy_peer *peer, uint8_t room[16]);

/* Do rows let every tag of the subject's label go to that peer, or come from it? */
bool policy_may_link(struct policy *policy, const Citadel__Subject *subject, uint32_t peer,
		     uint64_t now);

/* What the rows alone say to a peer that offers a label with this tag, whoever the user is. */
Citadel__PeerVerdict policy_judge_offered_tag(struct policy *policy, uint32_t peer,
					      const char *name, bool integrity);

#endif
