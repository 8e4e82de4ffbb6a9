// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/publish.h"

#include <endian.h>
#include <string.h>

#include "common/policy/quotas.h"
#include "common/util/text.h"
#include "monitor/requests/reviews.h"

#define MAX_LOGGED_NAME 1024

/* All that a receipt has, whether or not it is for a submission. */
static bool start_receipt(struct monitor *monitor, struct exchange *exchange,
			  Citadel__Receipt *receipt)
{
	const Citadel__Relay *relay = exchange->relay;
	const Citadel__Label *label = policy_describe(monitor->policy, relay->object,
						      &exchange->arena, &exchange->problem);
	struct state state = state_read(&monitor->sql);

	if (!label)
		return false;
	receipt->signer = (ProtobufCBinaryData){ KEY_SIZE, monitor->keys.signer };
	receipt->time = exchange->now;
	receipt->policy_serial = state.serial;
	receipt->policy_hash = arena_copy(
		&exchange->arena, (ProtobufCBinaryData){ state.size ? KEY_SIZE : 0, state.hash });
	receipt->n_tags = label->n_secrecy;
	receipt->tags = label->secrecy;
	receipt->publisher = account_of(relay->caller);
	receipt->sha256 = relay->resolved->digest;
	receipt->destination = exchange->call->publish->destination;
	if (receipt->destination.len > MAX_LOGGED_NAME)
		receipt->destination.len = MAX_LOGGED_NAME;
	return true;
}

/* The names that the frozen copy starts with, as far as the kernel has shown them. */
static char *first_names(struct exchange *exchange, const struct frozen_header *header)
{
	ProtobufCBinaryData head = exchange->relay->resolved->head;
	size_t size = head.len - sizeof(*header);
	bool all = le64toh(header->names_size) <= size;
	ProtobufCBinaryData names = arena_copy(
		&exchange->arena, (ProtobufCBinaryData){ all ? le64toh(header->names_size) : size,
							 head.data + sizeof(*header) });

	for (size_t i = 0; i + 1 < names.len; i++)
		if (!names.data[i])
			names.data[i] = ',';
	return arena_printf(&exchange->arena, "%s%s", names.len ? (char *)names.data : "",
			    all ? "" : "...");
}

/* Completes @receipt, and gives the same in words for the log. */
static char *add_submission(struct exchange *exchange, const struct submission *submission,
			    Citadel__Receipt *receipt)
{
	struct arena *arena = &exchange->arena;
	struct frozen_header *header = arena_alloc(arena, sizeof(*header));
	const char *users = "";

	receipt->approvals = arena_alloc(arena, POLICY_MAX_APPROVALS * sizeof(void *));
	if (!arena_succeeded(arena, &exchange->problem) || !read_frozen_header(exchange, header))
		return NULL;
	receipt->submission = submission->id;
	receipt->list_sha256 =
		(ProtobufCBinaryData){ sizeof(header->list_sha256), header->list_sha256 };
	receipt->submitter = submission->submitter;
	receipt->submitted = submission->time;
	for (size_t i = 0; i < submission->approvers.count; i++) {
		Citadel__ReceiptApproval *approval =
			arena_message(arena, &citadel__receipt_approval__descriptor);

		if (!arena_succeeded(arena, &exchange->problem))
			return NULL;
		approval->uid = submission->approvers.subjects[i]->uid;
		approval->time = submission->approved_at[i];
		receipt->approvals[receipt->n_approvals++] = approval;
		users = arena_printf(arena, "%s%s%u", users, i ? "," : "", approval->uid);
	}
	return arena_printf(arena, "submission %s by user %u, approved by %s, of %u file%s (%s), ",
			    arena_hex(arena, submission->id), submission->submitter, users,
			    le32toh(header->count), le32toh(header->count) == 1 ? "" : "s",
			    first_names(exchange, header));
}

/* @submission is NULL if the caller's privileges are what allows it. */
static bool publish_digest(struct monitor *monitor, struct exchange *exchange,
			   const struct submission *submission)
{
	const Citadel__PublishCall *call = exchange->call->publish;
	ProtobufCBinaryData digest = exchange->relay->resolved->digest;
	struct arena *arena = &exchange->arena;
	Citadel__Published *published = arena_message(arena, &citadel__published__descriptor);
	Citadel__Receipt receipt = CITADEL__RECEIPT__INIT;
	char *text = "";

	if (!arena_succeeded(arena, &exchange->problem))
		return false;
	if (digest.len != crypto_hash_sha256_BYTES)
		return FAIL(&exchange->problem, INVALID, "the kernel's digest is malformed");
	if (call->sha256.len && memcmp(call->sha256.data, digest.data, digest.len) != 0)
		return FAIL(&exchange->problem, REFUSED,
			    "the file is not the one that was meant: its SHA-256 is %s",
			    arena_hex(arena, digest));
	if (submission)
		text = add_submission(exchange, submission, &receipt);
	if (!text || !start_receipt(monitor, exchange, &receipt))
		return false;
	if (submission || call->receipt) {
		published->receipt = sign_as_monitor(exchange, &envelope_receipt, &receipt);
		if (!published->receipt.len)
			return false;
	}
	/* The bytes are out from here on, whatever the client goes on to do. */
	if (submission)
		submissions_let_out(&monitor->sql, submission->id,
				    account_of(exchange->relay->caller));
	published->sha256 = digest;
	exchange->result.result_case = CITADEL__RESULT__RESULT_PUBLISHED;
	exchange->result.published = published;
	text = arena_printf(arena, "published %sSHA-256 %s as %.*s", text, arena_hex(arena, digest),
			    (int)receipt.destination.len,
			    receipt.destination.len ? (char *)receipt.destination.data : "");
	text_make_printable(text);
	return log_on_success(exchange, LOG_KIND(PUBLISH), text);
}

bool handle_publish(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;
	const Citadel__PublishCall *call = exchange->call->publish;
	bool reviewed = call->submission.len;
	struct submission submission;

	if (call->sha256.len && call->sha256.len != crypto_hash_sha256_BYTES)
		return FAIL(&exchange->problem, INVALID, "a SHA-256 is 32 bytes");
	exchange->reply.granted =
		check_undamaged(exchange) &&
		(reviewed ? find_approved(monitor, exchange, call->submission, &submission)
			  : policy_publish(monitor->policy, relay->caller, relay->object,
					   exchange->now, &exchange->problem)) &&
		(!relay->resolved ||
		 publish_digest(monitor, exchange, reviewed ? &submission : NULL));
	return exchange->reply.granted;
}
