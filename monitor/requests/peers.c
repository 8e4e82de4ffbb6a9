// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/peers.h"

#include <string.h>

#include "monitor/requests/links.h"

#define PEERS_PER_PAGE 48

static ProtobufCBinaryData inner_address(const uint8_t *key, struct arena *arena)
{
	uint8_t address[POLICY_INNER_ADDRESS_SIZE];

	policy_inner_address(key, address);
	return arena_copy(arena, (ProtobufCBinaryData){ sizeof(address), address });
}

bool handle_share_network(struct monitor *monitor, struct exchange *exchange)
{
	exchange->reply.own_address = inner_address(monitor->keys.link, &exchange->arena);
	return true;
}

bool handle_host(struct monitor *monitor, struct exchange *exchange)
{
	const char *name = exchange->call->host->name;
	const struct policy_peer *peer =
		policy_peer(monitor->policy, policy_peer_named(monitor->policy, name));

	exchange->result.result_case = CITADEL__RESULT__RESULT_INNER_ADDRESS;
	if (peer || !*name)
		exchange->result.inner_address =
			inner_address(peer ? peer->key : monitor->keys.link, &exchange->arena);
	return true;
}

static void describe(const struct monitor *monitor, uint32_t id, struct exchange *exchange,
		     Citadel__Peer *item)
{
	const struct policy_peer *peer = policy_peer(monitor->policy, id);
	const struct networks *networks = &monitor->networks;

	item->name = (char *)peer->name;
	item->key = (ProtobufCBinaryData){ sizeof(peer->key), (uint8_t *)peer->key };
	item->address = (char *)peer->address_text;
	item->inner_address = inner_address(peer->key, &exchange->arena);
	item->is_this_host = memcmp(peer->key, monitor->keys.link, sizeof(peer->key)) == 0;
	if (!exchange->relay->admin)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(networks->by_number); i++)
		item->links += networks->by_number[i] &&
			       networks->by_number[i]->links[id].state == LINK_UP;
	item->trouble = (char *)networks->troubles[id].text;
	item->trouble_time = networks->troubles[id].time;
}

bool handle_peers(struct monitor *monitor, struct exchange *exchange)
{
	struct arena *arena = &exchange->arena;
	Citadel__Peers *list = arena_message(arena, &citadel__peers__descriptor);
	Citadel__Peer **items = arena_alloc(arena, PEERS_PER_PAGE * sizeof(void *));
	uint64_t id = (uint64_t)exchange->call->peers->from + 1;

	networks_enter_epoch(&monitor->networks, monitor->epoch);
	if (!arena_succeeded(arena, &exchange->problem))
		return false;
	list->peers = items;
	for (; policy_peer(monitor->policy, id) && list->n_peers < PEERS_PER_PAGE; id++) {
		Citadel__Peer *item = arena_message(arena, &citadel__peer__descriptor);

		if (!arena_succeeded(arena, &exchange->problem))
			return false;
		describe(monitor, (uint32_t)id, exchange, item);
		items[list->n_peers++] = item;
	}
	list->more = policy_peer(monitor->policy, id) != NULL;
	list->port = own_peer_port(monitor);
	if (exchange->relay->admin) {
		list->trouble = monitor->networks.troubles[0].text;
		list->trouble_time = monitor->networks.troubles[0].time;
	}
	exchange->result.result_case = CITADEL__RESULT__RESULT_PEERS;
	exchange->result.peers = list;
	return true;
}

/* A refusal does not name its network, so this takes one of that user and label with no link. */
static const struct network *find_unlinked(const struct networks *networks,
					   const Citadel__Subject *subject, uint32_t peer)
{
	const struct network *found = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(networks->by_number); i++) {
		const struct network *network = networks->by_number[i];

		if (network && network->subject->uid == subject->uid &&
		    subject->label.len == network->subject->label.len &&
		    memcmp(subject->label.data, network->subject->label.data, subject->label.len) ==
			    0 &&
		    (!found || network->links[peer].state != LINK_UP))
			found = network;
	}
	return found;
}

void explain_missing_link(struct monitor *monitor, const Citadel__Refusal *refusal,
			  Citadel__Explanation *explanation, struct arena *arena)
{
	uint32_t peer = policy_peer_at(monitor->policy, refusal->question->destination);
	const struct network *network;

	if (!peer || !refusal->reason.len)
		return;
	networks_enter_epoch(&monitor->networks, monitor->epoch);
	network = find_unlinked(&monitor->networks, refusal->question->subject, peer);
	explanation->reason = arena_printf(
		arena, "%s: %s", explanation->reason,
		network ? link_explain(network, policy_peer(monitor->policy, peer),
				       network->links[peer], arena)
			: "the policy has changed since, or the gateway is not running");
}
