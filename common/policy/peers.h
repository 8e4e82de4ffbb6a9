/* SPDX-License-Identifier: Apache-2.0 */
/* The rows of `peers`. A peer's id is the position of its row, from 1. */
#ifndef CITADEL_COMMON_POLICY_PEERS_H
#define CITADEL_COMMON_POLICY_PEERS_H

#include "common/policy/policy.h"
#include "common/rows/peer.h"

MUST_CHECK bool peers_load(struct policy *policy, const Citadel__Policy *rows,
			   struct problem *problem);

static inline bool is_peer(const Citadel__Destination *destination)
{
	return destination && destination->kind == CITADEL__DESTINATION_KIND__DESTINATION_KIND_PEER;
}

/* NULL if there is none. Valid until the next policy. */
const struct policy_peer *policy_peer(const struct policy *policy, uint64_t id);

/* These give an id, or 0. */
uint32_t policy_peer_named(const struct policy *policy, const char *name);
uint32_t policy_peer_with_key(const struct policy *policy, const uint8_t key[POLICY_PEER_KEY_SIZE]);
uint32_t policy_peer_at(const struct policy *policy, const Citadel__Destination *destination);

/* As the kernel would describe it. It points into @room. */
Citadel__Destination policy_peer_destination(const struct policy_peer *peer, uint8_t room[16]);

#endif
