// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/publish.h"

#include <string.h>

#include "common/util/text.h"

#define MAX_LOGGED_NAME 1024

static bool publish_digest(struct exchange *exchange, ProtobufCBinaryData digest)
{
	const Citadel__PublishCall *call = exchange->call->publish;
	struct arena *arena = &exchange->arena;
	Citadel__Published *published = arena_message(arena, &citadel__published__descriptor);
	ProtobufCBinaryData name = call->destination;
	char *text;

	if (!arena_succeeded(arena, &exchange->problem))
		return false;
	if (digest.len != crypto_hash_sha256_BYTES)
		return FAIL(&exchange->problem, INVALID, "the kernel's digest is malformed");
	if (call->sha256.len && memcmp(call->sha256.data, digest.data, digest.len) != 0)
		return FAIL(&exchange->problem, REFUSED,
			    "the file is not the one that was meant: its SHA-256 is %s",
			    arena_hex(arena, digest));
	published->sha256 = digest;
	exchange->result.result_case = CITADEL__RESULT__RESULT_PUBLISHED;
	exchange->result.published = published;
	text = arena_printf(arena, "published SHA-256 %s as %.*s", arena_hex(arena, digest),
			    (int)(name.len < MAX_LOGGED_NAME ? name.len : MAX_LOGGED_NAME),
			    name.len ? (char *)name.data : "");
	text_make_printable(text);
	return log_on_success(exchange, LOG_KIND(PUBLISH), text);
}

bool handle_publish(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;
	size_t expected = exchange->call->publish->sha256.len;

	if (expected && expected != crypto_hash_sha256_BYTES)
		return FAIL(&exchange->problem, INVALID, "a SHA-256 is 32 bytes");
	exchange->reply.granted =
		check_undamaged(exchange) &&
		policy_publish(monitor->policy, relay->caller, relay->object, exchange->now,
			       &exchange->problem) &&
		(!relay->resolved || publish_digest(exchange, relay->resolved->digest));
	return exchange->reply.granted;
}
