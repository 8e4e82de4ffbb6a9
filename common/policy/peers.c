// SPDX-License-Identifier: Apache-2.0
#include "common/policy/peers.h"

#include <string.h>

#include "common/policy/internal.h"

bool peers_load(struct policy *policy, const Citadel__Policy *rows, struct problem *problem)
{
	struct index *index = &policy->index;

	index->peers = arena_alloc(&index->arena, rows->n_peers * sizeof(*index->peers));
	if (!arena_succeeded(&index->arena, problem))
		return false;
	for (; index->peer_count < rows->n_peers; index->peer_count++) {
		const Citadel__PeerRow *row = rows->peers[index->peer_count];

		if (!policy_parse_peer(row->name, row->key, row->address,
				       &index->peers[index->peer_count], problem))
			return false;
	}
	return true;
}

const struct policy_peer *policy_peer(const struct policy *policy, uint64_t id)
{
	return id && id <= policy->index.peer_count ? &policy->index.peers[id - 1] : NULL;
}

uint32_t policy_peer_named(const struct policy *policy, const char *name)
{
	for (uint32_t id = 1; policy_peer(policy, id); id++)
		if (strcmp(policy_peer(policy, id)->name, name) == 0)
			return id;
	return 0;
}

uint32_t policy_peer_with_key(const struct policy *policy, const uint8_t key[POLICY_PEER_KEY_SIZE])
{
	for (uint32_t id = 1; policy_peer(policy, id); id++)
		if (memcmp(policy_peer(policy, id)->key, key, POLICY_PEER_KEY_SIZE) == 0)
			return id;
	return 0;
}

Citadel__Destination policy_peer_destination(const struct policy_peer *peer, uint8_t room[16])
{
	Citadel__Destination destination = CITADEL__DESTINATION__INIT;

	memset(room, 0, 10);
	room[10] = room[11] = 0xff;
	policy_inner_address(peer->key, room + 12);
	destination.kind = CITADEL__DESTINATION_KIND__DESTINATION_KIND_PEER;
	destination.address = (ProtobufCBinaryData){ 16, room };
	return destination;
}

uint32_t policy_peer_at(const struct policy *policy, const Citadel__Destination *destination)
{
	uint8_t room[16];

	if (!is_peer(destination) || destination->address.len != sizeof(room))
		return 0;
	for (uint32_t id = 1; policy_peer(policy, id); id++)
		if (memcmp(policy_peer_destination(policy_peer(policy, id), room).address.data,
			   destination->address.data, sizeof(room)) == 0)
			return id;
	return 0;
}
