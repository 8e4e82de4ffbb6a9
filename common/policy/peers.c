// SPDX-License-Identifier: Apache-2.0
#include "common/policy/peers.h"

#include <string.h>

#include "common/policy/internal.h"
#include "common/policy/labels.h"
#include "common/policy/rules.h"
#include "common/policy/tags.h"

#define VERDICT(name) CITADEL__PEER_VERDICT__PEER_VERDICT_##name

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

/* Any user may have made a tag of that name at run time, so its family's rows do not count. */
static bool counts_by_family(struct policy *policy, uint32_t tag)
{
	return sql_number(&policy->sql, "SELECT count(*) FROM declared WHERE tag = ?",
			  SQL_VALUES(SQL_INT(tag)));
}

bool policy_may_link(struct policy *policy, const Citadel__Subject *subject, uint32_t peer,
		     uint64_t now)
{
	Citadel__Subject any_program = *subject;
	Citadel__Destination destination;
	struct problem unknown;
	struct label label;
	uint8_t room[16];

	if (!policy_peer(policy, peer) || !label_read(policy, subject->label, &label, &unknown))
		return false;
	any_program.program = 0;
	destination = policy_peer_destination(policy_peer(policy, peer), room);
	for (size_t i = 0; i < label.count; i++) {
		uint32_t tag = label.tags[i];
		const struct indexed_rule *rule =
			rule_find_exception(policy, &any_program, tag, &destination, now);

		if (!rule || (rule->scope.tag != tag && !counts_by_family(policy, tag)))
			return false;
	}
	return label.count;
}

Citadel__PeerVerdict policy_judge_offered_tag(struct policy *policy, uint32_t peer,
					      const char *name, bool integrity)
{
	uint32_t tag = tag_find(policy, name);
	bool declared = tag && counts_by_family(policy, tag);
	bool named = tag && rule_exists_for_peer(policy, tag, peer);

	/* The peer must not learn whether a process here has made a tag. */
	if (!declared && !named)
		return VERDICT(UNKNOWN_TAG);
	if (is_integrity(tag) != integrity)
		return VERDICT(OTHER_KIND);
	return named || rule_exists_for_peer(policy, tag_family(policy, tag), peer)
		       ? VERDICT(AGREED)
		       : VERDICT(NOT_RELEASED);
}
