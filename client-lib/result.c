// SPDX-License-Identifier: Apache-2.0
/* Results: a chain of allocations that citadel_free() releases together. */
#include <errno.h>
#include <stdlib.h>

#include "client-lib/internal.h"

struct block {
	struct block *next;
	max_align_t data[];
};

static struct block *block_of(void *data)
{
	return (struct block *)((char *)data - offsetof(struct block, data));
}

void *result_new(size_t size)
{
	struct block *block = NULL;

	if (size <= SIZE_MAX - sizeof(*block))
		block = calloc(1, sizeof(*block) + size);
	if (!block) {
		fail_memory();
		return NULL;
	}
	return block->data;
}

void *result_alloc(void *result, size_t count, size_t size)
{
	size_t total;
	void *data = result_new(__builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);

	if (data) {
		block_of(data)->next = block_of(result)->next;
		block_of(result)->next = block_of(data);
	}
	return data;
}

void citadel_free(void *result)
{
	struct block *block = result ? block_of(result) : NULL;
	int error = errno;

	while (block) {
		struct block *next = block->next;

		free(block);
		block = next;
	}
	errno = error;
}

void result_cleanup(void *pointer)
{
	citadel_free(*(void **)pointer);
}

static void *allocate(void *result, size_t size)
{
	return result_alloc(result, 1, size);
}

static void leave_to_result(void *result, void *data)
{
	(void)result;
	(void)data;
}

void *result_unpack(void *result, const ProtobufCMessageDescriptor *type, ProtobufCBinaryData data)
{
	ProtobufCAllocator allocator = { allocate, leave_to_result, result };
	void *message;

	errno = 0;
	message = protobuf_c_message_unpack(type, &allocator, data.len, data.data);
	if (!message && errno != ENOMEM)
		fail_reply();
	return message;
}

const char *const *result_strings(void *result, char *const *strings, size_t count)
{
	const char **list = result_alloc(result, count + 1, sizeof(*list));

	for (size_t i = 0; list && i < count; i++)
		list[i] = strings[i];
	return list;
}

int result_label(void *result, struct citadel_label *label, const Citadel__Label *wire)
{
	static const Citadel__Label empty = CITADEL__LABEL__INIT;

	if (!wire)
		wire = &empty;
	label->secrecy = result_strings(result, wire->secrecy, wire->n_secrecy);
	label->integrity = result_strings(result, wire->integrity, wire->n_integrity);
	return label->secrecy && label->integrity ? 0 : -1;
}

const struct citadel_bytes *result_bytes(void *result, ProtobufCBinaryData wire)
{
	struct citadel_bytes *bytes = result_alloc(result, 1, sizeof(*bytes));

	if (bytes)
		*bytes = (struct citadel_bytes){ wire.len ? wire.data : (uint8_t *)"", wire.len };
	return bytes;
}
