// SPDX-License-Identifier: Apache-2.0
/*
 * The link. Each input gets a new monitor, on a store with the sample policy. The kernel's end is
 * played here, with the kernel's own Noise and codec, from inside the monitor's read() and write().
 */
#include <setjmp.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "lsm-patch/security/citadel/wire/messages.h"
#include "lsm-patch/security/citadel/wire/noise.h"
#include "monitor/lifecycle.h"
#include "tests/fuzz/batches.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/site.h"

/* The kernel's frames, in order. */
enum turn {
	NO_KEY,
	HANDSHAKE,
	ACCEPTED,
	CHECKPOINT,
	BATCH,
	TURNS
};

enum {
	/* Plus a turn: the input stands in for that frame, and only the real one may be taken. */
	RAW_FRAME = 0,
	/* The input is sealed, and sent in that turn. */
	SEALED_CHECKPOINT = TURNS,
	SEALED_BATCH,
	/* The input goes to the kernel's Noise, which must take only the real message. */
	RAW_REPLY,
	RAW_TRANSPORT,
	MODES,
};

const unsigned int target_modes = MODES;

#define PROLOGUE "citadel link 1"
/* No process has so many descriptors. */
#define LINK_FD INT32_MAX
#define MAX_PLAIN (LINK_MAX_FRAME - 1 - CITADEL_NOISE_TAG)
#define MAX_BODY 32768

__typeof__(read) __real_read, __wrap_read;
__typeof__(write) __real_write, __wrap_write;
__typeof__(link_receive) __real_link_receive, __wrap_link_receive;
__typeof__(policy_present) __real_policy_present, __wrap_policy_present;
__typeof__(crypto_sign_verify_detached) __real_crypto_sign_verify_detached,
	__wrap_crypto_sign_verify_detached;
__typeof__(crypto_aead_chacha20poly1305_ietf_decrypt)
	__real_crypto_aead_chacha20poly1305_ietf_decrypt,
	__wrap_crypto_aead_chacha20poly1305_ietf_decrypt;

static struct monitor monitor;
static struct public_keys keys;
static struct labels labels;
static struct image image;
static bytes_t no_checkpoint, renewal;

/* The kernel's handshake, which is always the same, and its Noise just afterwards. */
static uint8_t opening[CITADEL_NOISE_HANDSHAKE];
static struct citadel_noise begun, finished;
/* What a monitor might send it next. */
static uint8_t real_reply[NOISE_HANDSHAKE_SIZE], real_transport[4 + NOISE_TAG_SIZE] = "text";

static struct trial {
	unsigned int mode;
	bytes_t input;
	enum turn turn;
	struct citadel_noise noise;
	/* A frame was not the real one, so the monitor must go no further. */
	bool forged;
	/* A copy of the last batch that it took, without the requests that it has answered. */
	Citadel__ToMonitor *batch;
	size_t unanswered;
	unsigned int epochs, tunnels;
	bool served;
	/* What the first link_receive() was given. */
	struct arena *first_arena;
	jmp_buf *escape;
} session;

/* Zeros pass for a signature, so that orders, bundles and tokens can be mutated in place. */
int __wrap_crypto_sign_verify_detached(const unsigned char *signature, const unsigned char *message,
				       unsigned long long size, const unsigned char *key)
{
	if (sodium_is_zero(signature, crypto_sign_BYTES))
		return 0;
	return __real_crypto_sign_verify_detached(signature, message, size, key);
}

/* In a batch, zeros also pass for the tag of a message in the clear, so that a peer's can be. */
int __wrap_crypto_aead_chacha20poly1305_ietf_decrypt(
	unsigned char *plain, unsigned long long *plain_size, unsigned char *unused,
	const unsigned char *sealed, unsigned long long size, const unsigned char *data,
	unsigned long long data_size, const unsigned char *nonce, const unsigned char *key)
{
	if (session.mode != SEALED_BATCH || size < NOISE_TAG_SIZE ||
	    !sodium_is_zero(sealed + size - NOISE_TAG_SIZE, NOISE_TAG_SIZE))
		return __real_crypto_aead_chacha20poly1305_ietf_decrypt(
			plain, plain_size, unused, sealed, size, data, data_size, nonce, key);
	memmove(plain, sealed, size - NOISE_TAG_SIZE);
	return 0;
}

/* A saved token must not expire. */
bool __wrap_policy_present(struct policy *policy, const Citadel__Subject *caller,
			   const Citadel__Token *token, uint64_t now, uint32_t *token_number,
			   struct problem *problem)
{
	(void)now;
	return __real_policy_present(policy, caller, token, TOKEN_TIME, token_number, problem);
}

static bytes_t frame_of(uint8_t type, bytes_t payload, size_t extra)
{
	bytes_t frame = copy_of(NULL, 1 + payload.len + extra);

	frame.data[0] = type;
	memcpy(frame.data + 1, payload.data, payload.len);
	return frame;
}

static bytes_t real_frame(enum turn turn)
{
	uint8_t notice[] = { turn == NO_KEY ? CITADEL_NOTICE_NO_KEY : CITADEL_NOTICE_ACCEPTED };
	bytes_t plain = turn == CHECKPOINT ? no_checkpoint : renewal, frame;

	if (turn == NO_KEY || turn == ACCEPTED)
		return frame_of(CITADEL_FRAME_NOTICE, BYTES(notice), 0);
	if (turn == HANDSHAKE)
		return frame_of(CITADEL_FRAME_HANDSHAKE, BYTES(opening), 0);
	if (session.mode == (turn == CHECKPOINT ? SEALED_CHECKPOINT : SEALED_BATCH))
		plain = session.input;
	frame = frame_of(CITADEL_FRAME_SEALED, plain, CITADEL_NOISE_TAG);
	CHECK(citadel_noise_seal(&session.noise, frame.data + 1, plain.len));
	return frame;
}

ssize_t __wrap_read(int fd, void *buffer, size_t size)
{
	bytes_t frame;

	if (fd != LINK_FD)
		return __real_read(fd, buffer, size);
	CHECK(!session.forged);
	if (session.turn == TURNS)
		return 0;
	frame = real_frame(session.turn);
	/* Only while the seeds are made. */
	if (session.mode == MODES)
		add_seed(RAW_FRAME + session.turn, frame);
	if (session.mode == RAW_FRAME + session.turn) {
		/* A kernel that has the key pinned starts here. */
		if (session.turn == NO_KEY && same_bytes(session.input, real_frame(HANDSHAKE)))
			frame = real_frame(++session.turn);
		session.forged = !same_bytes(session.input, frame);
		frame = session.input;
	}
	session.turn++;
	CHECK(frame.len <= size);
	memcpy(buffer, frame.data, frame.len);
	return (ssize_t)frame.len;
}

/* NULL for a record that needs no reply. */
static uint64_t *id_of(Citadel__KernelRecord *record)
{
	switch (record->record_case) {
	case CITADEL__KERNEL_RECORD__RECORD_RENEW:
		return &record->renew->id;
	case CITADEL__KERNEL_RECORD__RECORD_QUESTION:
		return &record->question->id;
	case CITADEL__KERNEL_RECORD__RECORD_RELAY:
		return &record->relay->id;
	default:
		return NULL;
	}
}

/* Replies can overtake each other, so each request's id becomes its place in the batch. */
static void number_requests(Citadel__ToMonitor *batch)
{
	for (size_t i = 0; i < batch->n_records; i++) {
		uint64_t *id = id_of(batch->records[i]);

		if (id) {
			*id = i;
			session.unanswered++;
		}
	}
}

/* Each request can be taken once. */
static const Citadel__KernelRecord *take_request(uint64_t id,
						 Citadel__KernelRecord__RecordCase kind)
{
	const Citadel__KernelRecord *record;

	CHECK(session.batch && id < session.batch->n_records);
	record = session.batch->records[id];
	CHECK(record && record->record_case == kind);
	session.batch->records[id] = NULL;
	session.unanswered--;
	return record;
}

#define TAKE_REQUEST(id, what) take_request(id, CITADEL__KERNEL_RECORD__RECORD_##what)

static bool is_label(struct citadel_bytes label)
{
	return !label.len || label.len == POLICY_LABEL_ID_SIZE;
}

static bool is_roots_backup(const Citadel__Question *question)
{
	return question->subject->uid == 0 &&
	       question->destination->output_kind == CITADEL__OUTPUT_KIND__OUTPUT_KIND_ARCHIVE;
}

static void check_answer(const struct citadel_pb_answer *answer, const Citadel__Question *question)
{
	CHECK(answer->verdict <= CITADEL_VERDICT_TAINT);
	CHECK(is_label(answer->label));
	if (answer->verdict == CITADEL_VERDICT_REFUSE) {
		CHECK(!answer->label.len);
		return;
	}
	CHECK(question->subject && question->operation >= CITADEL__OPERATION__OPERATION_READ &&
	      question->operation <= CITADEL__OPERATION__OPERATION_JOIN);
	CHECK(answer->verdict != CITADEL_VERDICT_TAINT || answer->label.len);
	/* For as long as the sample policy is in force. */
	if (session.epochs > 1 || !same_bytes(question->subject->label, labels.secret))
		return;
	if (question->operation == CITADEL__OPERATION__OPERATION_WRITE && !question->object.len)
		CHECK(question->destination &&
		      (question->subject->uid == TRUSTED_UID || is_roots_backup(question)));
	if (question->operation == CITADEL__OPERATION__OPERATION_READ)
		CHECK(!same_bytes(question->object, labels.rival));
}

static bool is_for_admins(const Citadel__Relay *relay)
{
	const Citadel__Call *call = arena_unpack(scratch, &citadel__call__descriptor, relay->body);

	if (relay->step != CITADEL__STEP__STEP_FIRST)
		return true;
	CHECK(call);
	switch (call->call_case) {
	case CITADEL__CALL__CALL_ORDER:
	case CITADEL__CALL__CALL_UPLOAD:
	case CITADEL__CALL__CALL_APPLY:
	case CITADEL__CALL__CALL_DOWNLOAD:
	case CITADEL__CALL__CALL_ATTEST:
	case CITADEL__CALL__CALL_LOG:
	case CITADEL__CALL__CALL_REFRESH:
		return true;
	default:
		return false;
	}
}

static void check_tunnel(const struct citadel_pb_relay_reply *reply, const Citadel__Relay *relay)
{
	const struct citadel_pb_tunnel *tunnel = &reply->tunnel;

	CHECK(relay->for_link && tunnel->private_key.len == tunnel->peer_key.len);
	if (!tunnel->peer_key.len)
		return;
	session.tunnels++;
	CHECK(tunnel->peer_key.len == NOISE_KEY_SIZE);
	CHECK(tunnel->port <= UINT16_MAX && tunnel->endpoint.port <= UINT16_MAX);
	CHECK(!memmem(reply->body.data, reply->body.len, tunnel->private_key.data, NOISE_KEY_SIZE));
}

static void check_reply(const struct citadel_pb_relay_reply *reply, const Citadel__Relay *relay)
{
	const Citadel__Result *result =
		arena_unpack_exactly(scratch, &citadel__result__descriptor,
				     (bytes_t){ reply->body.len, (uint8_t *)reply->body.data });
	struct problem problem = { 0 };

	CHECK(reply->body.len <= MAX_BODY && result);
	CHECK(is_label(reply->label));
	if (reply->tunnel.present)
		check_tunnel(reply, relay);
	if (result->code == CITADEL__CODE__CODE_OK) {
		CHECK(relay->admin || !is_for_admins(relay));
		return;
	}
	CHECK(!reply->granted && !reply->label.len && !reply->instruction.present);
	CHECK(!reply->privilege.len && !reply->token && !reply->tunnel.present &&
	      !result->result_case);
	problem.code = result->code;
	strncpy(problem.cause, result->message, sizeof(problem.cause) - 1);
	check_problem(&problem);
}

/* The kernel must be able to decode each record, and each request gets one reply. */
static void check_records(struct citadel_bytes list)
{
	struct citadel_pb_monitor_record record;
	struct citadel_bytes element;
	int more;

	while ((more = citadel_pb_next(&list, &element)) > 0) {
		CHECK(citadel_pb_decode(element, &citadel_monitor_record_table, &record) == 0);
		session.epochs += record.epoch.present;
		if (record.lease.present)
			CHECK(TAKE_REQUEST(record.lease.id, RENEW) && record.lease.lease_ms);
		if (record.answer.present)
			check_answer(&record.answer,
				     TAKE_REQUEST(record.answer.id, QUESTION)->question);
		if (record.reply.present)
			check_reply(&record.reply, TAKE_REQUEST(record.reply.id, RELAY)->relay);
	}
	CHECK(more == 0);
}

ssize_t __wrap_write(int fd, const void *buffer, size_t size)
{
	uint8_t type, no_payload[1];
	bytes_t payload;

	if (fd != LINK_FD)
		return __real_write(fd, buffer, size);
	CHECK(!session.forged && size > 1 && size <= LINK_MAX_FRAME);
	type = *(const uint8_t *)buffer;
	payload = copy_of((const uint8_t *)buffer + 1, size - 1);
	if (session.turn == HANDSHAKE) {
		CHECK(type == CITADEL_FRAME_KEY && same_bytes(payload, BYTES(keys.link)));
	} else if (session.turn == ACCEPTED) {
		CHECK(type == CITADEL_FRAME_HANDSHAKE && payload.len == CITADEL_NOISE_HANDSHAKE);
		CHECK(citadel_noise_finish(&session.noise, payload.data, payload.len, no_payload));
	} else {
		CHECK(type == CITADEL_FRAME_SEALED);
		CHECK(citadel_noise_open(&session.noise, payload.data, payload.len));
		check_records(
			(struct citadel_bytes){ payload.data, payload.len - CITADEL_NOISE_TAG });
	}
	return (ssize_t)size;
}

/* The monitor may exit until it has opened its store, and later only on a frame that it rejects. */
static void on_exit_failing(void)
{
	if (!session.escape)
		return;
	if (session.first_arena && !monitor.store.db)
		arena_clear(session.first_arena);
	longjmp(*session.escape, 1);
}

/* Turns an exit into a signal to stop, so that the monitor frees all that it holds. */
bool __wrap_link_receive(struct link *link, struct arena *arena, Citadel__ToMonitor **batch)
{
	jmp_buf escape;

	if (session.turn == CHECKPOINT) {
		session.first_arena = arena;
		return __real_link_receive(link, arena, batch);
	}
	CHECK(!session.unanswered);
	session.served = session.batch;
	session.batch = NULL;
	session.escape = &escape;
	if (setjmp(escape) == 0 && __real_link_receive(link, arena, batch)) {
		number_requests(*batch);
		session.batch =
			arena_unpack(scratch, &citadel__to_monitor__descriptor, pack(*batch));
	}
	session.escape = NULL;
	return session.batch;
}

/* As monitor/main.c, but with no handlers for signals. Returns whether the batch was served. */
static bool run_monitor(unsigned int mode, bytes_t input)
{
	struct problem problem;
	Citadel__Stage stage;
	jmp_buf escape;
	bool pinned;

	session = (struct trial){ .mode = mode, .input = input, .noise = begun, .escape = &escape };
	memset(&monitor, 0, sizeof(monitor));
	monitor.link.fd = LINK_FD;
	monitor.keys = keys;
	site_restore(&image);
	CHECK(folder_open(&monitor.folder, site_path, monitor.host, false, &stage, &problem));
	if (setjmp(escape) == 0) {
		CHECK(link_greet(&monitor.link, &pinned) && link_connect(&monitor.link, keys.link));
		monitor_run(&monitor, false);
	}
	session.escape = NULL;
	store_close(&monitor.store);
	folder_close(&monitor.folder);

	if (mode == SEALED_BATCH)
		CHECK(session.served ==
		      !!arena_unpack(scratch, &citadel__to_monitor__descriptor, input));
	else if (mode != SEALED_CHECKPOINT)
		CHECK(session.served == !session.forged);
	return session.served;
}

static bool run_initiator(unsigned int mode, bytes_t input)
{
	struct citadel_noise noise = mode == RAW_REPLY ? begun : finished;
	bytes_t copy = copy_of(input.data, input.len);
	bool taken;

	/* Or else, after a batch, zeros would pass for a tag here too. */
	session.mode = mode;
	if (mode == RAW_REPLY) {
		size_t size = input.len < sizeof(real_reply) ? 0 : input.len - sizeof(real_reply);

		taken = citadel_noise_finish(&noise, copy.data, copy.len, copy_of(NULL, size).data);
		CHECK(taken == same_bytes(input, BYTES(real_reply)));
	} else {
		taken = citadel_noise_open(&noise, copy.data, copy.len);
		CHECK(taken == same_bytes(input, BYTES(real_transport)));
		/* Nor may it be replayed. */
		CHECK(!citadel_noise_open(&noise, copy_of(input.data, input.len).data, input.len));
	}
	return taken;
}

static void shake_hands(void)
{
	uint8_t ephemeral[NOISE_KEY_SIZE], no_payload[1] = { 0 };
	const bytes_t prologue = TEXT(PROLOGUE);
	struct noise responder;

	randombytes_buf(begun.ephemeral, sizeof(begun.ephemeral));
	randombytes_buf(ephemeral, sizeof(ephemeral));
	CHECK(citadel_noise_begin(&begun, keys.link, prologue.data, prologue.len, no_payload, 0,
				  opening));
	noise_start(&responder, prologue.data, prologue.len, keys.link);
	CHECK(vault_read_handshake(&responder, 0, opening));
	CHECK(noise_write_handshake(&responder, ephemeral, no_payload, 0, real_reply));
	CHECK(noise_seal(&responder, real_transport, sizeof(real_transport) - NOISE_TAG_SIZE));
	finished = begun;
	CHECK(citadel_noise_finish(&finished, real_reply, sizeof(real_reply), no_payload));
}

#define BATCH_OF(what, ...)                               \
	pack(MESSAGE(                                     \
		ToMonitor, to_monitor,                    \
		LIST(records, Citadel__KernelRecord *,    \
		     MESSAGE(KernelRecord, kernel_record, \
			     .record_case = CITADEL__KERNEL_RECORD__RECORD_##what, __VA_ARGS__))))

static bytes_t checkpoint_of(const void *data, size_t size)
{
	return BATCH_OF(CHECKPOINT,
			.checkpoint = MESSAGE(Checkpoint, checkpoint, .data = copy_of(data, size)));
}

void target_start(void)
{
	struct checkpoint checkpoint = { .format = 1 };

	site_make();
	keys = vault_public_keys();
	site_open(&monitor);
	site_apply(&monitor, 1);
	labels.secret = site_label(&monitor, "secret", NULL);
	labels.rival = site_label(&monitor, "rival", NULL);
	labels.vetted = site_label(&monitor, NULL, "vetted");
	checkpoint.store = monitor.store.journal.head.latest;
	site_close(&monitor);
	image = site_save();
	site_on_exit = on_exit_failing;
	no_checkpoint = checkpoint_of(NULL, 0);
	renewal = BATCH_OF(RENEW, .renew = MESSAGE(Renew, renew, .id = 1));
	shake_hands();

	add_seed(RAW_FRAME + NO_KEY, real_frame(HANDSHAKE));
	add_seed(SEALED_CHECKPOINT, checkpoint_of(&checkpoint, sizeof(checkpoint)));
	seed_batches(SEALED_BATCH, &labels, BYTES(keys.link));
	add_seed(RAW_REPLY, BYTES(real_reply));
	add_seed(RAW_TRANSPORT, BYTES(real_transport));
	restart_randomness();
	run_monitor(MODES, renewal);
	/* Or else mutations of it would stop at the first check. */
	CHECK(run_monitor(SEALED_BATCH, batch_of_links(&labels, BYTES(keys.link))) &&
	      session.tunnels == 2);
}

bool target_run(unsigned int mode, bytes_t input)
{
	return input.len <= MAX_PLAIN &&
	       (mode < RAW_REPLY ? run_monitor : run_initiator)(mode, input);
}
