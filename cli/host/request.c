// SPDX-License-Identifier: Apache-2.0
#include "cli/host/request.h"

#include <stdlib.h>

#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/limits.h"

Citadel__Request request_for(Citadel__Action action)
{
	Citadel__Request request = CITADEL__REQUEST__INIT;

	request.action = action;
	return request;
}

static ProtobufCBinaryData pack(const void *message, struct arena *arena)
{
	uint8_t *bytes = must(arena_alloc(arena, protobuf_c_message_get_packed_size(message) + 1));

	return (ProtobufCBinaryData){ protobuf_c_message_pack(message, bytes), bytes };
}

struct answer send_request(int device, Citadel__Request request, const Citadel__Call *call,
			   Citadel__Result__ResultCase wanted, struct arena *arena)
{
	AUTO_RESULT struct citadel_bytes *packed = NULL;
	struct answer answer = { 0 };
	ProtobufCBinaryData sent;

	request.body = pack(call, arena);
	sent = pack(&request, arena);
	if (citadel_request(device, &(struct citadel_bytes){ sent.data, sent.len }, &packed) < 0)
		return answer;
	answer.reply =
		must(arena_unpack(arena, &citadel__reply__descriptor,
				  (ProtobufCBinaryData){ packed->size, (uint8_t *)packed->data }));
	answer.result = must(arena_unpack(arena, &citadel__result__descriptor, answer.reply->body));
	if (wanted && answer.result->result_case != wanted) {
		complain("the monitor's reply is not of the kind that was asked for");
		exit(EXIT_FAILURE);
	}
	return answer;
}

const Citadel__Keys *request_keys(struct arena *arena)
{
	Citadel__KeysCall empty = CITADEL__KEYS_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	const Citadel__Result *result;

	call.call_case = CITADEL__CALL__CALL_KEYS;
	call.keys = &empty;
	result = send_request(-1, REQUEST(CALL), &call, CITADEL__RESULT__RESULT_KEYS, arena).result;
	return result ? result->keys : NULL;
}

const Citadel__Peers *request_peers(struct arena *arena)
{
	Citadel__Peer **all = must(arena_alloc(arena, POLICY_MAX_PEERS * sizeof(void *)));
	Citadel__PeersCall wanted = CITADEL__PEERS_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	Citadel__Peers *page;

	call.call_case = CITADEL__CALL__CALL_PEERS;
	call.peers = &wanted;
	do {
		const Citadel__Result *result =
			send_request(-1, REQUEST(CALL), &call, CITADEL__RESULT__RESULT_PEERS, arena)
				.result;

		if (!result)
			return NULL;
		page = result->peers;
		for (size_t i = 0; i < page->n_peers && wanted.from < POLICY_MAX_PEERS; i++)
			all[wanted.from++] = page->peers[i];
	} while (page->more && page->n_peers && wanted.from < POLICY_MAX_PEERS);
	page->peers = all;
	page->n_peers = wanted.from;
	return page;
}
