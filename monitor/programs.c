// SPDX-License-Identifier: Apache-2.0
/* The calls by which programs make tags, hand privileges about, and publish. Each is logged. */
#include <string.h>

#include "common/formats/token.h"
#include "common/util/text.h"
#include "monitor/monitor.h"

#define MAX_LOGGED_NAME 1024

static bool give_tags(struct exchange *exchange, Citadel__Tags *tags)
{
	exchange->result.result_case = CITADEL__RESULT__RESULT_TAGS;
	exchange->result.tags = tags;
	return tags;
}

/* Has the log say so, if the exchange succeeds. */
static bool note(struct exchange *exchange, Citadel__LogKind kind, const char *text)
{
	exchange->log_kind = kind;
	exchange->log_text = text;
	return true;
}

bool handle_create(struct monitor *monitor, struct exchange *exchange)
{
	Citadel__Tags *made = policy_create_tag(monitor->policy, exchange->relay->caller,
						exchange->call->create->name, exchange->now,
						&exchange->arena, &exchange->problem);

	return give_tags(exchange, made) &&
	       note(exchange, LOG_KIND(TAG),
		    arena_printf(&exchange->arena, "made '%s'", made->tags[0]->name));
}

bool handle_list(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;

	return give_tags(exchange, policy_list_tags(monitor->policy,
						    relay->admin ? -1 : (int64_t)relay->caller->uid,
						    exchange->call->list->after, &exchange->arena,
						    &exchange->problem));
}

bool handle_delegate(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;
	Citadel__RelayReply *reply = &exchange->reply;
	struct arena *arena = &exchange->arena;
	struct policy_delegation delegation;
	size_t size;

	if (!policy_delegate(monitor->policy, relay->caller, relay->object,
			     exchange->call->delegate, exchange->now, &delegation,
			     &exchange->problem))
		return false;
	size = citadel__privilege__get_packed_size(&delegation.privilege);
	if (size > 2048)
		return FAIL(&exchange->problem, LIMIT, "the caller has too many groups");
	reply->privilege.data = arena_alloc(arena, size);
	if (!arena_succeeded(arena, &exchange->problem))
		return false;
	if (!delegation.withheld)
		reply->privilege.len =
			citadel__privilege__pack(&delegation.privilege, reply->privilege.data);
	reply->basis = delegation.basis;
	reply->may_tell = delegation.may_tell;
	reply->granted = true;
	if (delegation.withheld)
		return note(exchange, LOG_KIND(REFUSAL),
			    arena_printf(arena,
					 "data may not flow to pid %u, so nothing was delegated",
					 relay->peer));
	return note(
		exchange, LOG_KIND(DELEGATION),
		arena_printf(arena, "%s %s to pid %u", delegation.basis ? "passed on" : "gave",
			     policy_spell_privilege(monitor->policy, &delegation.privilege, arena),
			     relay->peer));
}

bool handle_take_back(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;
	struct arena *arena = &exchange->arena;
	const Citadel__Privilege *privilege =
		arena_unpack(arena, &citadel__privilege__descriptor, relay->privilege);
	const char *words = policy_spell_privilege(monitor->policy, privilege, arena);

	exchange->reply.granted = policy_take_back(monitor->policy, relay->caller, relay->object,
						   exchange->now, &exchange->problem);
	return exchange->reply.granted &&
	       note(exchange, LOG_KIND(DELEGATION),
		    arena_printf(arena, "took %s back from pid %u", words, relay->peer));
}

static const char *hex(struct arena *arena, ProtobufCBinaryData bytes)
{
	char *text = arena_alloc(arena, 2 * bytes.len + 1);

	return text ? sodium_bin2hex(text, 2 * bytes.len + 1, bytes.data, bytes.len) : "";
}

bool handle_present(struct monitor *monitor, struct exchange *exchange)
{
	struct problem *problem = &exchange->problem;
	struct arena *arena = &exchange->arena;
	const Citadel__Token *token = token_open(exchange->call->present->token, arena, problem);

	if (!token)
		return false;
	if (memcmp(token->monitor_key.data, monitor->keys.link, KEY_SIZE) != 0)
		return FAIL(problem, REFUSED, "the token was signed for another monitor");
	exchange->reply.granted = policy_present(monitor->policy, exchange->relay->caller, token,
						 exchange->now, &exchange->reply.token, problem);
	return exchange->reply.granted &&
	       note(exchange, LOG_KIND(TOKEN),
		    arena_printf(arena, "presented token %s for '%s', signed by key:%s",
				 hex(arena, token->id), token->tag, hex(arena, token->signer)));
}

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
			    hex(arena, digest));
	published->sha256 = digest;
	exchange->result.result_case = CITADEL__RESULT__RESULT_PUBLISHED;
	exchange->result.published = published;
	text = arena_printf(arena, "published SHA-256 %s as %.*s", hex(arena, digest),
			    (int)(name.len < MAX_LOGGED_NAME ? name.len : MAX_LOGGED_NAME),
			    name.len ? (char *)name.data : "");
	text_make_printable(text);
	return note(exchange, LOG_KIND(PUBLISH), text);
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
