// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/link.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sodium.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "monitor/crypto/vault.h"
#include "monitor/host/diagnostics.h"

#define PROLOGUE "citadel link 1"

#define NOTICE CITADEL__FRAME_TYPE__FRAME_TYPE_NOTICE
#define KEY CITADEL__FRAME_TYPE__FRAME_TYPE_KEY
#define HANDSHAKE CITADEL__FRAME_TYPE__FRAME_TYPE_HANDSHAKE
#define SEALED CITADEL__FRAME_TYPE__FRAME_TYPE_SEALED

static volatile sig_atomic_t stopping, woken;
/* The descriptor that is being read or is about to be, else -1. */
static _Atomic int waiting_on = -1;
static pthread_t reader;

/*
 * Gramine has no way to wait for a device and a signal together. A signal that comes just before
 * the read would be slept through, so the handler takes the descriptor away. One that comes in the
 * middle of a batch lets it finish.
 */
static void stop(int signal)
{
	int saved = errno;

	(void)signal;
	if (waiting_on >= 0)
		close(waiting_on);
	waiting_on = -1;
	stopping = true;
	errno = saved;
}

static void wake(int signal)
{
	(void)signal;
	woken = true;
}

/* It repeats, since the first signal too may come just before the read. */
static void set_alarm(unsigned int ms)
{
	const struct timeval period = { .tv_usec = ms * 1000L };

	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
}

void link_wake(void)
{
	if (waiting_on >= 0)
		pthread_kill(reader, SIGALRM);
}

void link_open(struct link *link, int fd)
{
	struct sigaction action = { .sa_handler = stop };

	reader = pthread_self();
	link->fd = fd;
	link->in.size = link->out.size = 0;
	sigfillset(&action.sa_mask);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGINT, &action, NULL);
	action.sa_handler = wake;
	sigaction(SIGALRM, &action, NULL);
}

bool link_is_stopping(void)
{
	return stopping;
}

static bool is_notice(const struct frame *frame, Citadel__Notice notice)
{
	return frame->size == 2 && frame->bytes[0] == NOTICE && frame->bytes[1] == notice;
}

/* The frame has no bytes if the alarm came first. */
static bool read_frame(struct link *link)
{
	ssize_t size = -1;
	int error = 0;

	woken = false;
	if (link->wake_ms)
		set_alarm(link->wake_ms);
	waiting_on = link->fd;
	do {
		if (!stopping)
			size = read(link->fd, link->in.bytes, sizeof(link->in.bytes));
		error = size < 0 ? errno : 0;
	} while (error == EINTR && !stopping && !(woken && link->wake_ms));
	waiting_on = -1;
	if (link->wake_ms)
		set_alarm(0);
	link->in.size = 0;
	if (stopping || error == EINTR)
		return !stopping;
	if (size <= 0)
		DIE("cannot read the link: %s", size ? strerror(error) : "it was closed");
	link->in.size = (size_t)size;
	if (is_notice(&link->in, CITADEL__NOTICE__NOTICE_BUSY))
		DIE("another monitor holds the link; stop it first");
	if (is_notice(&link->in, CITADEL__NOTICE__NOTICE_REFUSED))
		DIE("the kernel refused a frame as forged, malformed or out of turn");
	return true;
}

static void write_frame(struct link *link, Citadel__FrameType type, size_t payload_size)
{
	ssize_t size;

	link->out.bytes[0] = (uint8_t)type;
	do {
		size = write(link->fd, link->out.bytes, 1 + payload_size);
	} while (size < 0 && errno == EINTR);
	if (size != (ssize_t)(1 + payload_size))
		DIE("cannot write to the link: %s", size < 0 ? strerror(errno) : "a frame was cut");
}

static void expect(bool expected)
{
	if (!expected)
		DIE("the kernel sent a frame that is malformed or out of turn");
}

static bool is_handshake(const struct frame *frame)
{
	return frame->bytes[0] == HANDSHAKE && frame->size == 1 + NOISE_HANDSHAKE_SIZE;
}

bool link_greet(struct link *link, bool *pinned)
{
	if (!read_frame(link))
		return false;
	*pinned = !is_notice(&link->in, CITADEL__NOTICE__NOTICE_NO_KEY);
	expect(!*pinned || is_handshake(&link->in));
	return true;
}

static bool find_pin(struct link *link, const uint8_t *public_key)
{
	struct public_keys keys = vault_public_keys();

	for (link->age = 0; link->age <= keys.former_count; link->age++) {
		noise_start(&link->noise, (const uint8_t *)PROLOGUE, strlen(PROLOGUE),
			    link->age ? keys.former[link->age - 1] : public_key);
		if (vault_read_handshake(&link->noise, link->age, link->in.bytes + 1))
			return true;
	}
	return false;
}

static void answer_handshake(struct link *link, const uint8_t *public_key)
{
	uint8_t ephemeral[NOISE_KEY_SIZE];
	uint8_t no_payload[1] = { 0 };
	bool ok;

	expect(is_handshake(&link->in));
	randombytes_buf(ephemeral, sizeof(ephemeral));
	ok = find_pin(link, public_key) &&
	     noise_write_handshake(&link->noise, ephemeral, no_payload, 0, link->out.bytes + 1);
	sodium_memzero(ephemeral, sizeof(ephemeral));
	if (!ok)
		DIE("the kernel expects another monitor's key; start the monitor on the state folder that it used earlier in this boot, or that citadel.key= names");
	write_frame(link, HANDSHAKE, NOISE_HANDSHAKE_SIZE);
}

bool link_connect(struct link *link, const uint8_t public_key[NOISE_KEY_SIZE])
{
	if (is_notice(&link->in, CITADEL__NOTICE__NOTICE_NO_KEY)) {
		memcpy(link->out.bytes + 1, public_key, NOISE_KEY_SIZE);
		write_frame(link, KEY, NOISE_KEY_SIZE);
		if (!read_frame(link))
			return false;
	}
	answer_handshake(link, public_key);
	if (!read_frame(link))
		return false;
	expect(is_notice(&link->in, CITADEL__NOTICE__NOTICE_ACCEPTED));
	return true;
}

bool link_receive(struct link *link, struct arena *arena, Citadel__ToMonitor **batch)
{
	ProtobufCBinaryData plain = { .data = link->in.bytes + 1 };

	if (!read_frame(link))
		return false;
	if (link->in.size) {
		expect(link->in.bytes[0] == SEALED);
		if (!noise_open(&link->noise, plain.data, link->in.size - 1))
			DIE("a frame on the link was forged, altered or replayed");
		plain.len = link->in.size - 1 - NOISE_TAG_SIZE;
	}
	*batch = arena_unpack(arena, &citadel__to_monitor__descriptor, plain);
	expect(*batch);
	return true;
}

/* Batches of one record, laid end to end, are one batch. @out.size counts them alone. */
static uint8_t *make_room(struct link *link, size_t size)
{
	const size_t room = LINK_MAX_FRAME - 1 - NOISE_TAG_SIZE;

	if (size > room)
		DIE("a record is too large for a frame");
	if (size > room - link->out.size)
		link_flush(link);
	return link->out.bytes + 1 + link->out.size;
}

void link_send(struct link *link, Citadel__MonitorRecord *record)
{
	Citadel__ToKernel batch = CITADEL__TO_KERNEL__INIT;
	uint8_t *end;

	batch.n_records = 1;
	batch.records = &record;
	end = make_room(link, citadel__to_kernel__get_packed_size(&batch));
	link->out.size += citadel__to_kernel__pack(&batch, end);
}

void link_send_problem(struct link *link, uint64_t id, const struct problem *problem)
{
	Citadel__RelayReply reply = CITADEL__RELAY_REPLY__INIT;
	Citadel__Result result = CITADEL__RESULT__INIT;
	uint8_t body[2 * sizeof(problem->cause)];

	result.code = problem->code;
	result.message = (char *)problem->cause;
	reply.id = id;
	reply.body = (ProtobufCBinaryData){ citadel__result__pack(&result, body), body };
	LINK_SEND(link, REPLY, .reply = &reply);
}

void link_flush(struct link *link)
{
	if (!link->out.size)
		return;
	if (!noise_seal(&link->noise, link->out.bytes + 1, link->out.size))
		DIE("the session has used up its nonces");
	write_frame(link, SEALED, link->out.size + NOISE_TAG_SIZE);
	link->out.size = 0;
}
