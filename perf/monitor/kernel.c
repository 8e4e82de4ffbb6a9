// SPDX-License-Identifier: Apache-2.0
#include "perf/monitor/kernel.h"

#include <unistd.h>

#include "lsm-patch/security/citadel/wire/messages.h"
#include "tests/fuzz/basics.h"

#define PROLOGUE "citadel link 1"
#define RECORD(what, ...)                                                                          \
	MESSAGE(KernelRecord, kernel_record, .record_case = CITADEL__KERNEL_RECORD__RECORD_##what, \
		__VA_ARGS__)

static void send_frame(struct kernel *kernel, uint8_t type, size_t size)
{
	kernel->frame[0] = type;
	CHECK(write(kernel->fd, kernel->frame, 1 + size) == (ssize_t)(1 + size));
}

/* Returns the size of its payload. */
static size_t receive_frame(struct kernel *kernel, uint8_t type)
{
	ssize_t size = read(kernel->fd, kernel->frame, sizeof(kernel->frame));

	CHECK(size > 0 && kernel->frame[0] == type);
	return (size_t)size - 1;
}

/* Adds @record to the @size bytes of payload that there are, and returns how many that makes. */
static size_t add_record(struct kernel *kernel, size_t size, Citadel__KernelRecord *record)
{
	const Citadel__ToMonitor *batch =
		MESSAGE(ToMonitor, to_monitor, .n_records = 1, .records = &record);

	return size + citadel__to_monitor__pack(batch, kernel->frame + 1 + size);
}

static void send_records(struct kernel *kernel, size_t size)
{
	CHECK(citadel_noise_seal(&kernel->noise, kernel->frame + 1, size));
	send_frame(kernel, CITADEL_FRAME_SEALED, size + CITADEL_NOISE_TAG);
}

/* Takes the next record off @list, or from a new frame if that is empty. */
static void receive_record(struct kernel *kernel, struct citadel_bytes *list,
			   struct citadel_pb_monitor_record *record)
{
	struct citadel_bytes element;

	if (!list->len) {
		size_t size = receive_frame(kernel, CITADEL_FRAME_SEALED);

		CHECK(citadel_noise_open(&kernel->noise, kernel->frame + 1, size));
		*list = (struct citadel_bytes){ kernel->frame + 1, size - CITADEL_NOISE_TAG };
	}
	CHECK(citadel_pb_next(list, &element) > 0);
	CHECK(citadel_pb_decode(element, &citadel_monitor_record_table, record) == 0);
}

void kernel_connect(struct kernel *kernel, const uint8_t monitor_key[KEY_SIZE])
{
	struct citadel_pb_monitor_record record;
	struct citadel_bytes list = { 0 };
	uint8_t *payload = kernel->frame + 1;
	uint8_t none[1] = { 0 };
	size_t size;

	randombytes_buf(kernel->noise.ephemeral, sizeof(kernel->noise.ephemeral));
	CHECK(citadel_noise_begin(&kernel->noise, monitor_key, (const uint8_t *)PROLOGUE,
				  strlen(PROLOGUE), none, 0, payload));
	send_frame(kernel, CITADEL_FRAME_HANDSHAKE, CITADEL_NOISE_HANDSHAKE);
	size = receive_frame(kernel, CITADEL_FRAME_HANDSHAKE);
	CHECK(size == CITADEL_NOISE_HANDSHAKE);
	CHECK(citadel_noise_finish(&kernel->noise, payload, size, none));
	payload[0] = CITADEL_NOTICE_ACCEPTED;
	send_frame(kernel, CITADEL_FRAME_NOTICE, 1);
	size = add_record(kernel, 0,
			  RECORD(CHECKPOINT, .checkpoint = MESSAGE(Checkpoint, checkpoint, )));
	send_records(kernel, size);
	do
		receive_record(kernel, &list, &record);
	while (!record.epoch.present);
}

void kernel_renew(struct kernel *kernel)
{
	struct citadel_pb_monitor_record record;
	struct citadel_bytes list = { 0 };

	send_records(kernel,
		     add_record(kernel, 0, RECORD(RENEW, .renew = MESSAGE(Renew, renew, .id = 1))));
	receive_record(kernel, &list, &record);
	CHECK(record.lease.present);
}

void kernel_ask(struct kernel *kernel, struct trial *trials, size_t count)
{
	struct citadel_bytes list = { 0 };
	size_t size = 0;

	for (size_t i = 0; i < count; i++)
		size = add_record(kernel, size, RECORD(QUESTION, .question = &trials[i].question));
	send_records(kernel, size);
	for (size_t i = 0; i < count; i++) {
		struct citadel_pb_monitor_record record;
		const struct citadel_pb_answer *answer = &record.answer;

		receive_record(kernel, &list, &record);
		CHECK(answer->present && answer->id == trials[i].question.id);
		workload_check(&trials[i], answer->verdict,
			       (bytes_t){ answer->label.len, (uint8_t *)answer->label.data });
	}
	CHECK(!list.len);
}
