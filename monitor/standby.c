// SPDX-License-Identifier: Apache-2.0
#include "monitor/standby.h"

#include <string.h>
#include <sys/file.h>
#include <time.h>

#include "common/formats/envelope.h"
#include "common/formats/mailbox.h"
#include "monitor/core/link.h"
#include "monitor/host/attest.h"
#include "monitor/host/clock.h"
#include "monitor/host/diagnostics.h"
#include "monitor/store/paths.h"
#include "order.pb-c.h"

#define MAILBOX_BUDGET ((size_t)4 << 20)
/* Well within the minute for which a client waits at the mailbox. */
#define QUOTE_PATIENCE_MS 10000

struct standby {
	struct folder *folder;
	Citadel__Waiting waiting;
	/* The one-time key that the data key is handed over to. */
	uint8_t public_key[KEY_SIZE];
	uint8_t secret_key[KEY_SIZE];
	struct sealed_keys wrapped[2];
	int in, out;
	uint64_t answered;
	bool done;
};

static void pause_briefly(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = MAILBOX_POLL_MS * 1000000L }, NULL);
}

/* There is nothing to decide meanwhile. */
static bool await_quote(Citadel__Evidence *evidence, const uint8_t nonce[REPORT_NONCE_SIZE],
			struct arena *arena, struct problem *problem)
{
	uint64_t deadline_ms = clock_steady_ms() + QUOTE_PATIENCE_MS;
	uint8_t data[REPORT_DATA_SIZE];
	enum quote_outcome outcome;

	report_data(evidence, nonce, data);
	while ((outcome = attest_poll(data, deadline_ms, NULL, &evidence->quote, arena, problem)) ==
	       QUOTE_PENDING) {
		if (link_is_stopping())
			return FAIL(problem, FAILED, "the monitor is stopping");
		pause_briefly();
	}
	return outcome == QUOTE_READY;
}

static bool give_evidence(struct standby *standby, const Citadel__AttestCall *call,
			  Citadel__Result *result, struct arena *arena, struct problem *problem)
{
	Citadel__Evidence *evidence = arena_message(arena, &citadel__evidence__descriptor);
	ProtobufCBinaryData *wrapped = arena_alloc(arena, 2 * sizeof(*wrapped));

	if (!arena_succeeded(arena, problem))
		return false;
	evidence->host = standby->waiting.host;
	evidence->stage = standby->waiting.stage;
	evidence->key = (ProtobufCBinaryData){ KEY_SIZE, standby->public_key };
	if (evidence->stage == CITADEL__STAGE__STAGE_LOCKED)
		evidence->n_wrapped_keys = folder_read_wrapped(standby->folder, standby->wrapped);
	evidence->wrapped_keys = wrapped;
	for (size_t i = 0; i < evidence->n_wrapped_keys; i++)
		wrapped[i] = (ProtobufCBinaryData){ sizeof(struct sealed_keys),
						    standby->wrapped[i].bytes };
	result->result_case = CITADEL__RESULT__RESULT_EVIDENCE;
	result->evidence = evidence;
	return attest_check_nonce(call->nonce, problem) &&
	       (!attest_needs_quote(evidence) ||
		await_quote(evidence, call->nonce.data, arena, problem));
}

static bool open_handover(const struct standby *standby, ProtobufCBinaryData file,
			  struct keys *keys, struct arena *arena, struct problem *problem)
{
	const Citadel__Order *order =
		envelope_open(&envelope_order, file, NULL, NULL, arena, problem);
	bool sgx = standby->waiting.host == CITADEL__HOST__HOST_GRAMINE_SGX;

	if (!order)
		return false;
	if (order->order_case != CITADEL__ORDER__ORDER_HANDOVER)
		return FAIL(problem, REFUSED, "the monitor is waiting: %s", standby->waiting.cause);
	if (!keys_open(order->handover->keys, standby->secret_key, keys))
		return FAIL(
			problem, REFUSED,
			"the order is for another monitor, or this one has restarted since it was attested; attest it again");
	if (!envelope_open(&envelope_order, file, keys->owner_key, NULL, arena, problem))
		return false;
	if (keys->for_sgx != sgx)
		return FAIL(
			problem, REFUSED, "%s",
			sgx ? "an enclave does not take a data key that was not kept for SGX"
			    : "this data key is kept for SGX; start the monitor with gramine-sgx");
	return true;
}

static bool take_handover(struct standby *standby, ProtobufCBinaryData file, struct arena *arena,
			  struct problem *problem)
{
	struct keys keys;

	standby->done = open_handover(standby, file, &keys, arena, problem) &&
			folder_accept_keys(standby->folder, standby->waiting.stage, &keys, problem);
	sodium_memzero(&keys, sizeof(keys));
	return standby->done;
}

static bool carry_out(struct standby *standby, ProtobufCBinaryData body, Citadel__Result *result,
		      struct arena *arena, struct problem *problem)
{
	const Citadel__Call *call = arena_unpack_exactly(arena, &citadel__call__descriptor, body);

	if (!call)
		return FAIL(problem, INVALID,
			    "the call is malformed, or from a newer client than this monitor");
	switch (call->call_case) {
	case CITADEL__CALL__CALL_STATUS:
		result->result_case = CITADEL__RESULT__RESULT_WAITING;
		result->waiting = &standby->waiting;
		return true;
	case CITADEL__CALL__CALL_ATTEST:
		return give_evidence(standby, call->attest, result, arena, problem);
	case CITADEL__CALL__CALL_ORDER:
		return take_handover(standby, call->order->order, arena, problem);
	default:
		return FAIL(problem, REFUSED, "the monitor is waiting: %s", standby->waiting.cause);
	}
}

static void answer_mailbox(struct standby *standby)
{
	SCOPED_ARENA arena = { .budget = MAILBOX_BUDGET };
	Citadel__Result result = CITADEL__RESULT__INIT;
	ProtobufCBinaryData body;
	uint64_t id = mailbox_read(standby->in, &arena, &body);
	struct problem problem;

	if (!id || id == standby->answered)
		return;
	standby->answered = id;
	if (!carry_out(standby, body, &result, &arena, &problem)) {
		citadel__result__init(&result);
		result.code = problem.code;
		result.message = problem.cause;
	}
	if (!mailbox_write(standby->out, id, &result))
		say("cannot write %s/" MAILBOX_OUT ": %s", standby->folder->path, strerror(errno));
}

/* The lock is on the file that clients do not lock. Under Gramine it has no effect. */
static void open_mailbox(struct standby *standby)
{
	const char *path = standby->folder->path;

	standby->out = open_in(path, MAILBOX_OUT, O_RDWR | O_CREAT);
	if (standby->out >= 0 && flock(standby->out, LOCK_EX | LOCK_NB) != 0 &&
	    errno == EWOULDBLOCK)
		DIE("another monitor is waiting in %s; stop it first", path);
	standby->in = open_in(path, MAILBOX_IN, O_RDWR | O_CREAT | O_TRUNC);
	if (standby->in < 0 || standby->out < 0)
		DIE("cannot make the mailbox in %s: %s", path, strerror(errno));
}

void standby_remove_mailbox(const struct folder *folder)
{
	unlink(path_join(folder->path, MAILBOX_IN).text);
	unlink(path_join(folder->path, MAILBOX_OUT).text);
}

bool standby(struct folder *folder, Citadel__Stage stage, const char *cause)
{
	struct standby standby = { .folder = folder, .waiting = CITADEL__WAITING__INIT };
	bool done;

	standby.waiting.host = folder->host;
	standby.waiting.stage = stage;
	standby.waiting.cause = (char *)cause;
	crypto_box_keypair(standby.public_key, standby.secret_key);
	open_mailbox(&standby);
	say("waiting: %s", cause);
	while (!standby.done && !link_is_stopping()) {
		pause_briefly();
		attest_tidy();
		answer_mailbox(&standby);
	}
	close_file(&standby.in);
	close_file(&standby.out);
	standby_remove_mailbox(folder);
	done = standby.done;
	sodium_memzero(&standby, sizeof(standby));
	/* The data key has passed through frames that are gone. */
	sodium_stackzero(128 << 10);
	return done;
}
