// SPDX-License-Identifier: Apache-2.0
#include "tests/fuzz/batches.h"

#include "common/formats/token.h"
#include "common/policy/linking.h"
#include "monitor/crypto/noise.h"
#include "order.pb-c.h"
#include "tests/fuzz/fuzz.h"

#define RECORD(what, ...)                                                                          \
	MESSAGE(KernelRecord, kernel_record, .record_case = CITADEL__KERNEL_RECORD__RECORD_##what, \
		__VA_ARGS__)
#define SEED(...)                                                \
	add_seed(batch_mode, pack(MESSAGE(ToMonitor, to_monitor, \
					  LIST(records, Citadel__KernelRecord *, __VA_ARGS__))))
#define SUBJECT(...) MESSAGE(Subject, subject, .uid = TRUSTED_UID, .gid = 100, __VA_ARGS__)
#define DESTINATION(what, ...)            \
	MESSAGE(Destination, destination, \
		.kind = CITADEL__DESTINATION_KIND__DESTINATION_KIND_##what, __VA_ARGS__)
#define QUESTION(what, who, ...)                             \
	MESSAGE(Question, question, .id = 1, .subject = who, \
		.operation = CITADEL__OPERATION__OPERATION_##what, __VA_ARGS__)
#define ASK(...) RECORD(QUESTION, .question = QUESTION(__VA_ARGS__))
#define EVENT(what, ...)                                                                      \
	RECORD(EVENT,                                                                         \
	       .event = MESSAGE(Event, event, .kind = CITADEL__EVENT_KIND__EVENT_KIND_##what, \
				.count = 1, __VA_ARGS__))
#define CALL(what, type, name, ...)                                       \
	pack(MESSAGE(Call, call, .call_case = CITADEL__CALL__CALL_##what, \
		     .name = MESSAGE(type##Call, name##_call, __VA_ARGS__)))
#define RELAY(what, who, ...)                                                             \
	RECORD(RELAY, .relay = MESSAGE(Relay, relay, .id = 2, .handle = 1, .caller = who, \
				       .action = CITADEL__ACTION__ACTION_##what, __VA_ARGS__))
#define ADMIN(what, ...) RELAY(what, SUBJECT(), .admin = true, __VA_ARGS__)
#define STEP(what, number, ...) \
	ADMIN(APPLY, .step = CITADEL__STEP__STEP_##what, .index = number, __VA_ARGS__)
#define ORDER(what, ...)                                                                     \
	CALL(ORDER, Order, order,                                                            \
	     .order = enclose(                                                               \
		     &envelope_order,                                                        \
		     pack(MESSAGE(Order, order, .monitor_key = key, .serial = 1,             \
				  .order_case = CITADEL__ORDER__ORDER_##what, __VA_ARGS__)), \
		     NULL))
#define LINK(what, ...)                                                                    \
	RELAY(GATEWAY, SUBJECT(), .for_link = true,                                        \
	      .body = CALL(LINK, Link, link, .step = CITADEL__LINK_STEP__LINK_STEP_##what, \
			   __VA_ARGS__))
#define NAMES(field, ...) LIST(field, char *, __VA_ARGS__)

/* The sample's named files. */
enum {
	PROGRAM = 1,
	DIRECTORY,
	SOCKET
};

static unsigned int batch_mode;

static void seed_questions(const struct labels *labels)
{
	const uint8_t ipv4[16] = { [10] = 0xff, 0xff, 192, 0, 2, 7 };
	const uint8_t ipv6[16] = { 0x20, 0x01, 0x0d, 0xb8, [15] = 1 };
	Citadel__Subject *secret = SUBJECT(.label = labels->secret, .program = PROGRAM);
	Citadel__Subject *vetted = SUBJECT(.label = labels->vetted, LIST(groups, uint32_t, 4, 100));

	SEED(RECORD(RENEW, .renew = MESSAGE(Renew, renew, .id = 3)));
	SEED(ASK(WRITE, secret,
		 .destination = DESTINATION(CONNECT, .address = BYTES(ipv4), .port = 443)),
	     ASK(WRITE, secret,
		 .destination = DESTINATION(CONNECT, .address = BYTES(ipv6), .port = 53)),
	     ASK(WRITE, secret, .destination = DESTINATION(ACCEPT, .port = 80)));
	SEED(ASK(WRITE, secret,
		 .destination = DESTINATION(SOCKET, LIST(named_files, uint64_t, SOCKET))),
	     ASK(CREATE, secret,
		 .destination = DESTINATION(DIRECTORY, LIST(named_files, uint64_t, 9, DIRECTORY))),
	     ASK(WRITE, SUBJECT(.label = labels->rival),
		 .destination = DESTINATION(NONE, .output = true)));
	SEED(ASK(WRITE, secret,
		 .destination =
			 DESTINATION(NONE, .output = true,
				     .output_kind = CITADEL__OUTPUT_KIND__OUTPUT_KIND_TERMINAL)),
	     ASK(WRITE, secret,
		 .destination = DESTINATION(NONE, .output = true,
					    .output_kind = CITADEL__OUTPUT_KIND__OUTPUT_KIND_PIPE)),
	     ASK(WRITE, secret,
		 .destination = DESTINATION(
			 NONE, .output_kind = CITADEL__OUTPUT_KIND__OUTPUT_KIND_ARCHIVE)));
	SEED(ASK(READ, vetted, .object = labels->secret),
	     ASK(READ, secret, .object = labels->rival),
	     ASK(LOOKUP, vetted, .object = labels->rival),
	     ASK(HOLD, secret, .object = labels->rival));
	SEED(ASK(READ,
		 SUBJECT(.program = UINT64_MAX, .stripped = true, .token = 1, .frozen = true)));
}

static void seed_refusal(Citadel__Question *question)
{
	Citadel__Refusal *facts =
		MESSAGE(Refusal, refusal, .question = question, .pid = 7, .time = 1,
			.object = TEXT("/srv/a"), .command = TEXT("cat"));
	Citadel__Refusals *list =
		MESSAGE(Refusals, refusals, LIST(refusals, Citadel__Refusal *, facts));

	SEED(EVENT(REFUSAL, .details = facts),
	     EVENT(CHANGE, .details = facts, .label = question->object),
	     EVENT(RELABEL, .details = facts, .files = 2), EVENT(DROPPED));
	SEED(RELAY(WHY, question->subject, .body = CALL(WHY, Why, why), .refusals = list));
	SEED(ADMIN(WHY, .body = CALL(WHY, Why, why), .refusals = list));
}

static void seed_calls(const struct labels *labels, bytes_t key)
{
	Citadel__Subject *secret = SUBJECT(.label = labels->secret, .program = PROGRAM);
	Citadel__Label *vetted = MESSAGE(Label, label, NAMES(integrity, "vetted"));
	bytes_t describe = CALL(DESCRIBE, Describe, describe);
	bytes_t change = CALL(CHANGE, Change, change, NAMES(add, "rival"), NAMES(remove, "secret"),
			      .add_exactly = vetted);

	SEED(RELAY(CALL, secret, .body = describe),
	     RELAY(DESCRIBE, secret, .body = describe, .object = labels->vetted));
	SEED(RELAY(CALL, secret, .body = CALL(NAMED, Named, named, .below = "/srv")),
	     RELAY(CALL, secret, .body = CALL(RULES, Rules, rules)), ASK(WRITE, secret),
	     RELAY(CALL, secret, .body = CALL(WANTS, Wants, wants)));
	SEED(RELAY(CONNECT_NETWORK, secret, .body = CALL(NETWORK, Network, network)),
	     RELAY(GATEWAY, secret, .body = CALL(AUTHORITY, Authority, authority)),
	     RELAY(GATEWAY, secret,
		   .body = CALL(REACH, Reach, reach, .name = "example.com", .port = 443,
				.method = "GET", .path = "/a/b/%2e%2Fc", .has_more = true)),
	     RELAY(GATEWAY, secret,
		   .body = CALL(REACH, Reach, reach, .name = "example.com", .port = 443,
				.method = "GET", .path = "/a/b")),
	     RELAY(GATEWAY, secret,
		   .body = CALL(SENT, Sent, sent, .destination = "host:example.com", .bytes = 1)));
	SEED(RELAY(GATEWAY, secret, .for_pass = true,
		   .pass = DESTINATION(CONNECT, .address = copy_of(NULL, 16), .port = 22),
		   .body = CALL(REACH, Reach, reach, .name = "git.example.com", .port = 22)));
	SEED(ADMIN(CALL,
		   .body = ORDER(SECRET, .secret = MESSAGE(SecretOrder, secret_order, .name = "api",
							   .sealed = copy_of(NULL, 304)))),
	     ADMIN(CALL, .body = CALL(SECRETS, Secrets, secrets)));
	SEED(RELAY(CHANGE, secret, .body = change));
	SEED(RELAY(RELABEL, secret, .body = change, .object = labels->secret));
	SEED(ADMIN(CALL, .body = CALL(STATUS, Status, status)),
	     ADMIN(CALL, .body = CALL(ATTEST, Attest, attest, .nonce = key)),
	     ADMIN(CALL, .body = CALL(LOG, Log, log, .nonce = key)),
	     ADMIN(CALL, .body = CALL(DOWNLOAD, Download, download, .offset = 1)));
	SEED(ADMIN(CALL,
		   .body = ORDER(ROTATION,
				 .rotation = MESSAGE(Rotation, rotation,
						     .owner_key = BYTES(stranger.public_key)))));
	SEED(ADMIN(RELABEL, .damaged = true,
		   .body = ORDER(REPAIR, .repair = MESSAGE(Repair, repair, .label = vetted))));
}

static void seed_key(Citadel__Subject *signer, bytes_t key, char *name, Citadel__KeyType type)
{
	SEED(ADMIN(CALL,
		   .body = ORDER(SIGNING_KEY, .signing_key = MESSAGE(KeyOrder, key_order,
								     .name = name, .type = type))),
	     RELAY(CALL, signer, .body = CALL(KEYS, Keys, keys)),
	     RELAY(SIGN, signer, .body = CALL(SIGN, Sign, sign, .key = name, .data = key)),
	     RELAY(SIGN, signer, .body = CALL(SIGN, Sign, sign, .key = name, .public_key = key)));
}

static void seed_apply(const struct labels *labels, bytes_t key, char *mode)
{
	Citadel__Resolved *found =
		MESSAGE(Resolved, resolved, .digest = key,
			.file = MESSAGE(FileId, file_id, .inode = 5, .handle = TEXT("handle")));
	Citadel__Policy *rows = sample_policy(key, 2);
	bytes_t file;

	SEED(ADMIN(APPLY, .body = CALL(REFRESH, Refresh, refresh, .serial = 1)),
	     STEP(RESOLVED, 0, .resolved = found));
	rows->settings[0]->value = mode;
	file = enclose(&envelope_bundle, pack(rows), NULL);
	SEED(ADMIN(CALL, .body = CALL(UPLOAD, Upload, upload, .total = file.len, .data = file)),
	     ADMIN(APPLY, .body = CALL(APPLY, Apply, apply)), STEP(RESOLVED, 0, .resolved = found),
	     STEP(RESOLVED, 1, .resolved = found), STEP(RESOLVED, 3, .resolved = found),
	     STEP(RESOLVED, 4, .resolved = found), STEP(TRANSITION, 3, .object = labels->vetted),
	     STEP(LABELLED, 3), STEP(LABELLED, 4), ASK(WRITE, SUBJECT(.label = labels->secret)));
}

static void seed_programs(const struct labels *labels, bytes_t key)
{
	/* Of "secret", which is the sample's first tag. */
	Citadel__Privilege *removal = MESSAGE(Privilege, privilege, .tag = 2, .power = 1,
					      .uid = TRUSTED_UID, .program = PROGRAM);
	Citadel__Subject *delegate =
		SUBJECT(.delegations = MESSAGE(Delegations, delegations,
					       LIST(delegations, Citadel__Delegation *,
						    MESSAGE(Delegation, delegation, .serial = 1,
							    .privilege = removal))));
	bytes_t token = pack(MESSAGE(Token, token, .signer = BYTES(stranger.public_key),
				     .monitor_key = key, .tag = "rival", .expires = TOKEN_TIME + 60,
				     .id = { TOKEN_ID_SIZE, key.data }));
	char *text = to_base64(enclose(&envelope_token, token, NULL));

	SEED(RELAY(CALL, SUBJECT(), .body = CALL(CREATE, Create, create, .name = "customer/*")),
	     RELAY(CALL, SUBJECT(), .body = CALL(CREATE, Create, create, .name = "customer/a")),
	     RELAY(CALL, SUBJECT(), .body = CALL(LIST, List, list, .after = "c")),
	     RELAY(CHANGE, SUBJECT(),
		   .body = CALL(CHANGE, Change, change, NAMES(add, "customer/a"))));
	SEED(RELAY(DELEGATE, delegate, .object = labels->secret, .peer = 8,
		   .body = CALL(DELEGATE, Delegate, delegate, .tag = "secret",
				.privilege = "remove")),
	     RELAY(TAKE_BACK, delegate, .privilege = pack(removal),
		   .body = CALL(TAKE_BACK, TakeBack, take_back)));
	SEED(RELAY(PRESENT, SUBJECT(), .body = CALL(PRESENT, Present, present, .token = text)),
	     ASK(WRITE, SUBJECT(.label = labels->rival, .token = 1)));
	SEED(RELAY(
		PUBLISH, SUBJECT(.program = PROGRAM), .object = labels->secret,
		.resolved = MESSAGE(Resolved, resolved, .digest = key),
		.body = CALL(PUBLISH, Publish, publish, .sha256 = key, .destination = TEXT("/a"))));
}

/* A peer's message in the clear, with zeros for each tag, after @before bytes of keys and tags. */
static bytes_t from_peer(size_t before, const void *payload)
{
	const size_t padding = 512;
	bytes_t message = copy_of(NULL, before + padding + NOISE_TAG_SIZE), plain = pack(payload);
	size_t size;

	memset(message.data, PEER_KEY_BYTE,
	       before > NOISE_KEY_SIZE ? before - NOISE_TAG_SIZE : before);
	memcpy(message.data + before, plain.data, plain.len);
	CHECK(sodium_pad(&size, message.data + before, plain.len, padding, padding) == 0);
	return message;
}

static bytes_t answer_of(Citadel__PeerVerdict verdict)
{
	return from_peer(NOISE_KEY_SIZE, MESSAGE(PeerAnswer, peer_answer, .verdict = verdict));
}

bytes_t batch_of_links(const struct labels *labels, bytes_t monitor_key)
{
	bytes_t address = copy_of(NULL, POLICY_INNER_ADDRESS_SIZE), name = TEXT("alice/net");
	bytes_t offer =
		from_peer(NOISE_IK_OFFER_SIZE - NOISE_TAG_SIZE,
			  MESSAGE(PeerOffer, peer_offer, .network = name,
				  .label = MESSAGE(Label, label, NAMES(secrecy, "secret"))));
	bytes_t key =
		from_peer(0, MESSAGE(PeerKey, peer_key, .public_key = monitor_key, .number = 2));
	Citadel__KernelRecord *announce = RELAY(
		GATEWAY, SUBJECT(.label = labels->secret), .for_link = true,
		.body = CALL(LINK, Link, link, .step = CITADEL__LINK_STEP__LINK_STEP_ANNOUNCE),
		.shared = MESSAGE(SharedNetwork, shared_network, .serial = 1, .number = 1,
				  .name = name, .address = address, .term = 1));

	policy_inner_address(monitor_key.data, address.data);
	return pack(MESSAGE(
		ToMonitor, to_monitor,
		LIST(records, Citadel__KernelRecord *, announce, LINK(CARRY, .message = offer),
		     LINK(CARRY, .session = 1, .message = key), LINK(DIAL, .network = 1, .peer = 1),
		     LINK(CARRY, .session = 2,
			  .message = answer_of(CITADEL__PEER_VERDICT__PEER_VERDICT_AGREED)),
		     LINK(CARRY, .session = 3, .message = key), LINK(DIAL, .network = 1, .peer = 1),
		     LINK(CARRY, .session = 4,
			  .message = answer_of(CITADEL__PEER_VERDICT__PEER_VERDICT_OTHER_KIND)),
		     LINK(HUNG_UP, .network = 1, .peer = 1),
		     ADMIN(CALL, .body = CALL(PEERS, Peers, peers)),
		     LINK(FORGET, .n_remaining = 0))));
}

static void seed_peers(const struct labels *labels, bytes_t monitor_key)
{
	Citadel__Subject *secret = SUBJECT(.label = labels->secret);
	struct policy_peer peer;
	Citadel__Destination destination;
	uint8_t room[16];

	memset(peer.key, PEER_KEY_BYTE, sizeof(peer.key));
	destination = policy_peer_destination(&peer, room);
	add_seed(batch_mode, batch_of_links(labels, monitor_key));
	SEED(RELAY(SHARE_NETWORK, secret), LINK(PORT),
	     RELAY(GATEWAY, secret, .body = CALL(HOST, Host, host, .name = "far")),
	     ASK(WRITE, secret, .destination = &destination));
	seed_refusal(QUESTION(WRITE, SUBJECT(.label = labels->rival), .destination = &destination));
}

void seed_batches(unsigned int mode, const struct labels *labels, bytes_t monitor_key)
{
	Citadel__Subject *secret = SUBJECT(.label = labels->secret, .program = PROGRAM);

	batch_mode = mode;
	seed_questions(labels);
	seed_refusal(QUESTION(READ, secret, .object = labels->rival));
	seed_refusal(
		QUESTION(WRITE, secret, .object = labels->vetted,
			 .destination = DESTINATION(CONNECT, .address = labels->rival, .port = 1)));
	seed_calls(labels, monitor_key);
	seed_key(secret, monitor_key, "web", CITADEL__KEY_TYPE__KEY_TYPE_P256);
	seed_key(secret, monitor_key, "git", CITADEL__KEY_TYPE__KEY_TYPE_ED25519);
	seed_apply(labels, monitor_key, "enforcing");
	seed_apply(labels, monitor_key, "permissive");
	seed_programs(labels, monitor_key);
	seed_peers(labels, monitor_key);
}
