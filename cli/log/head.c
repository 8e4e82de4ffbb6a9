// SPDX-License-Identifier: Apache-2.0
#include "cli/log/head.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cli/keys/keys.h"
#include "cli/util/clock.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/formats/envelope.h"

#define BUDGET ((size_t)64 << 10)
#define WRITE_PATIENCE_MS 5000
#define WRITE_POLL_MS 50

static const Citadel__LogHead *unpack(const struct signed_head *signed_head, struct arena *arena,
				      struct problem *problem)
{
	ProtobufCBinaryData file = { signed_head->size, (uint8_t *)signed_head->bytes };

	return envelope_open(&envelope_log_head, file, signed_head->signer, NULL, arena, problem);
}

static bool ask(const unsigned char *nonce, struct signed_head *signed_head, uint64_t *written)
{
	AUTO_RESULT struct citadel_log_end *end = NULL;

	if (citadel_log_end(nonce, KEY_SIZE, &end) < 0)
		return false;
	/* One that is too long is cut, and then does not open. */
	signed_head->size = end->head->size < MAX_SIGNED_HEAD ? end->head->size : MAX_SIGNED_HEAD;
	memcpy(signed_head->bytes, end->head->data, signed_head->size);
	memcpy(signed_head->signer, end->signer, KEY_SIZE);
	*written = end->written;
	return true;
}

/* Returns how far towards block `number` the disk has got. */
static uint64_t await_disk(const unsigned char *nonce, uint64_t number, uint64_t written)
{
	uint64_t deadline = now_ms() + WRITE_PATIENCE_MS;
	struct signed_head later;

	while (written < number && now_ms() < deadline) {
		sleep_ms(WRITE_POLL_MS);
		if (!ask(nonce, &later, &written))
			break;
	}
	if (written < number)
		complain("warning: the monitor cannot write its log: it has sealed block %" PRIu64
			 ", but the disk has only up to %" PRIu64,
			 number, written);
	return written < number ? written : number;
}

bool head_fetch(const unsigned char nonce[KEY_SIZE], struct signed_head *signed_head)
{
	SCOPED_ARENA arena = { .budget = BUDGET };
	const Citadel__LogHead *head;
	struct problem ignored;
	uint64_t written;

	/* Events that the kernel still held during the first call are in by the second. */
	for (int call = 0; call < 2; call++)
		if (!ask(nonce, signed_head, &written))
			return false;
	head = unpack(signed_head, &arena, &ignored);
	signed_head->on_disk = head ? await_disk(nonce, head->number, written) : 0;
	return true;
}

bool head_open(const struct signed_head *signed_head, const unsigned char link_key[KEY_SIZE],
	       const unsigned char *nonce, struct head *head, struct problem *problem)
{
	SCOPED_ARENA arena = { .budget = BUDGET };
	AUTO_FREE char *hex = key_text(link_key);
	const Citadel__LogHead *wire;

	if (!keys_signer_matches(signed_head->signer, link_key))
		return FAIL(problem, REFUSED, "the log's head is from another monitor than %s",
			    hex);
	wire = unpack(signed_head, &arena, problem);
	if (!wire)
		return false;
	if (wire->hash.len != BLOCK_HASH_SIZE || wire->number > INT64_MAX)
		return FAIL(problem, INVALID, "the log's head is malformed");
	if (nonce && (wire->nonce.len != KEY_SIZE || !same_key(wire->nonce.data, nonce)))
		return FAIL(problem, REFUSED,
			    "the log's head answers another nonce, so it may be old");
	*head = (struct head){ .number = wire->number, .time = wire->time };
	memcpy(head->hash, wire->hash.data, BLOCK_HASH_SIZE);
	return true;
}
