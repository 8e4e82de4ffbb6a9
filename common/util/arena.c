// SPDX-License-Identifier: Apache-2.0
#include "common/util/arena.h"

#include <malloc.h>
#include <sodium.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under the sanitizers each allocation is a block of its own, so that they see its bounds. */
#ifdef ARENA_UNSHARED
#define SHARES false
#else
#define SHARES true
#endif
#define MAX_SHARED 320
/* With its header, the largest that malloc() keeps at hand. */
#define SHARED_BLOCK 1008

struct arena_block {
	struct arena_block *next;
	max_align_t data[];
};

void arena_clear(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->next;
		if (arena->wipes)
			sodium_memzero(block, malloc_usable_size(block));
		free(block);
	}
	*arena = (struct arena){ .budget = arena->budget };
}

static void *adopt(struct arena *arena, struct arena_block *block)
{
	if (!block)
		return NULL;
	block->next = arena->blocks;
	arena->blocks = block;
	return block->data;
}

/* Zeroed. */
static void *take_shared(struct arena *arena, size_t size)
{
	size += -size % _Alignof(max_align_t);
	if (size > arena->spare_size) {
		arena->spare = adopt(arena, malloc(sizeof(struct arena_block) + SHARED_BLOCK));
		arena->spare_size = arena->spare ? SHARED_BLOCK : 0;
		if (!arena->spare)
			return NULL;
	}
	arena->spare_size -= size;
	return memset(arena->spare + arena->spare_size, 0, size);
}

/* Shared or not, an allocation takes the same from the budget. */
void *arena_alloc(struct arena *arena, size_t size)
{
	size_t cost = sizeof(struct arena_block) + size;
	void *memory = NULL;

	if (size <= arena->budget && cost <= arena->budget - arena->used)
		memory = SHARES && size <= MAX_SHARED ? take_shared(arena, size ? size : 1)
						      : adopt(arena, calloc(1, cost));
	if (memory)
		arena->used += cost;
	else
		arena->exhausted = true;
	return memory;
}

void *arena_message(struct arena *arena, const ProtobufCMessageDescriptor *type)
{
	void *message = arena_alloc(arena, type->sizeof_message);

	if (message)
		protobuf_c_message_init(type, message);
	return message;
}

ProtobufCBinaryData arena_copy(struct arena *arena, ProtobufCBinaryData bytes)
{
	uint8_t *copy = arena_alloc(arena, bytes.len + 1);

	if (!copy || !bytes.len)
		return (ProtobufCBinaryData){ 0, (uint8_t *)"" };
	return (ProtobufCBinaryData){ bytes.len, memcpy(copy, bytes.data, bytes.len) };
}

bool arena_succeeded(const struct arena *arena, struct problem *problem)
{
	return !arena->exhausted || FAIL(problem, LIMIT, "out of memory");
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list arguments;
	size_t size;
	char *text;

	va_start(arguments, format);
	size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
	va_end(arguments);
	text = arena_alloc(arena, size ? size : SIZE_MAX);
	if (!text)
		return "";
	va_start(arguments, format);
	(void)vsnprintf(text, size, format, arguments);
	va_end(arguments);
	return text;
}

char *arena_text(struct arena *arena, const char *text)
{
	return (char *)arena_copy(arena, (ProtobufCBinaryData){ strlen(text), (uint8_t *)text })
		.data;
}

const char *arena_hex(struct arena *arena, ProtobufCBinaryData bytes)
{
	char *text = arena_alloc(arena, 2 * bytes.len + 1);

	return text ? sodium_bin2hex(text, 2 * bytes.len + 1, bytes.data, bytes.len) : "";
}

static void *protobuf_alloc(void *arena, size_t size)
{
	return arena_alloc(arena, size);
}

static void protobuf_free(void *arena, void *memory)
{
	(void)arena;
	(void)memory;
}

void *arena_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
		   ProtobufCBinaryData bytes)
{
	ProtobufCAllocator allocator = { protobuf_alloc, protobuf_free, arena };

	return protobuf_c_message_unpack(type, &allocator, bytes.len, bytes.data);
}

/* No message of ours contains itself, so the depth is that of the .proto files. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool has_unknown_field(const ProtobufCMessage *message)
{
	const char *base = (const char *)message;

	for (unsigned int i = 0; i < message->descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
		const void *quantifier = base + field->quantifier_offset;
		const void *member = base + field->offset;
		ProtobufCMessage *const *children = member;
		size_t count = 1;

		if (field->type != PROTOBUF_C_TYPE_MESSAGE)
			continue;
		if (field->label == PROTOBUF_C_LABEL_REPEATED) {
			count = *(const size_t *)quantifier;
			children = *(ProtobufCMessage *const *const *)member;
		} else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
			count = *(const uint32_t *)quantifier == field->id;
		}
		for (size_t j = 0; j < count; j++)
			if (children[j] && has_unknown_field(children[j]))
				return true;
	}
	return message->n_unknown_fields != 0;
}

void *arena_unpack_exactly(struct arena *arena, const ProtobufCMessageDescriptor *type,
			   ProtobufCBinaryData bytes)
{
	ProtobufCMessage *message = arena_unpack(arena, type, bytes);

	if (!message || has_unknown_field(message) ||
	    protobuf_c_message_get_packed_size(message) != bytes.len)
		return NULL;
	return message;
}
