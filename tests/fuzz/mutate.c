// SPDX-License-Identifier: Apache-2.0
/*
 * Nearly any change to the bytes of a nested protobuf message breaks a length around it. So, where
 * an input parses as protobuf, most mutations change one field and then mend the lengths.
 */
#include "tests/fuzz/fuzz.h"

#define MAX_FIELDS 256
#define MAX_VARINT 10
#define MAX_DEPTH 12
#define WIRE_VARINT 0
#define WIRE_FIXED64 1
#define WIRE_BYTES 2
#define WIRE_FIXED32 5

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed);

/* Offsets of its tag, of what follows the tag, of its content and of its end. */
struct field {
	size_t start, after_tag, content, end;
	uint64_t value;
	unsigned int type;
};

struct buffer {
	uint8_t *data;
	size_t size, room;
};

static unsigned int chance;

static size_t below(size_t limit)
{
	return (size_t)rand_r(&chance) % limit;
}

static bool take_varint(const struct buffer *in, size_t *at, uint64_t *value)
{
	*value = 0;
	for (int i = 0; i < MAX_VARINT && *at < in->size; i++) {
		uint8_t byte = in->data[(*at)++];

		*value |= (uint64_t)(byte & 0x7f) << 7 * i;
		if (byte < 0x80)
			return true;
	}
	return false;
}

static size_t put_varint(uint8_t *to, uint64_t value)
{
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		to[size++] = (uint8_t)(value | 0x80);
	to[size++] = (uint8_t)value;
	return size;
}

/* Returns how many there are, or 0 if @in is no message. An envelope's magic is skipped. */
static size_t find_fields(const struct buffer *in, struct field fields[MAX_FIELDS])
{
	size_t at = in->size > 8 && memcmp(in->data, "CITADEL", 7) == 0 ? 8 : 0;
	size_t count = 0;

	while (at < in->size && count < MAX_FIELDS) {
		struct field *field = &fields[count++];
		uint64_t tag, size = 0;

		*field = (struct field){ .start = at };
		if (!take_varint(in, &at, &tag) || tag < 8)
			return 0;
		field->after_tag = at;
		field->type = tag & 7;
		if (field->type == WIRE_FIXED64 || field->type == WIRE_FIXED32)
			size = field->type == WIRE_FIXED64 ? 8 : 4;
		else if (field->type > WIRE_BYTES || !take_varint(in, &at, &field->value))
			return 0;
		if (field->type == WIRE_BYTES)
			size = field->value;
		if (size > in->size - at)
			return 0;
		field->content = at;
		field->end = at += size;
	}
	return count;
}

/* Replaces the bytes from @start to @end, if there is room. @with must lie outside @buffer. */
static void splice(struct buffer *buffer, size_t start, size_t end, const uint8_t *with,
		   size_t size)
{
	if (buffer->size - (end - start) + size > buffer->room)
		return;
	memmove(buffer->data + start + size, buffer->data + end, buffer->size - end);
	memcpy(buffer->data + start, with, size);
	buffer->size = buffer->size - (end - start) + size;
}

static uint64_t mutate_number(uint64_t value)
{
	if (below(2))
		return below(2) ? below(16) : value + below(3) - 1;
	if (below(2))
		return (2ULL << below(64)) - below(2);
	LLVMFuzzerMutate((uint8_t *)&value, sizeof(value), sizeof(value));
	return value;
}

// NOLINTNEXTLINE(misc-no-recursion): at most MAX_DEPTH deep
static void mutate(struct buffer *buffer, int depth)
{
	struct field fields[MAX_FIELDS];
	size_t count = depth < MAX_DEPTH ? find_fields(buffer, fields) : 0;
	size_t choice = below(24);
	const struct field *field;
	uint8_t *spare;

	if (!count || choice == 0) {
		buffer->size = LLVMFuzzerMutate(buffer->data, buffer->size, buffer->room);
		return;
	}
	field = &fields[below(count)];
	spare = malloc(MAX_VARINT + buffer->room);
	CHECK(spare);
	if (choice == 1) {
		splice(buffer, field->start, field->end, spare, 0);
	} else if (choice == 2) {
		size_t to = fields[below(count)].end;

		memcpy(spare, buffer->data + field->start, field->end - field->start);
		splice(buffer, to, to, spare, field->end - field->start);
	} else if (choice == 3) {
		/* A field that may be missing, since proto3 leaves out zeros. */
		spare[0] = (uint8_t)((1 + below(15)) << 3 | (below(2) ? WIRE_VARINT : WIRE_BYTES));
		spare[1] = spare[2] = 1;
		splice(buffer, field->end, field->end, spare, spare[0] & WIRE_BYTES ? 3 : 2);
	} else if (field->type == WIRE_VARINT) {
		splice(buffer, field->after_tag, field->end, spare,
		       put_varint(spare, mutate_number(field->value)));
	} else if (field->type == WIRE_BYTES) {
		struct buffer inner = { spare + MAX_VARINT, field->value, buffer->room };
		size_t prefix;

		memcpy(inner.data, buffer->data + field->content, inner.size);
		mutate(&inner, depth + 1);
		prefix = put_varint(spare, inner.size);
		memmove(spare + prefix, inner.data, inner.size);
		splice(buffer, field->after_tag, field->end, spare, prefix + inner.size);
	} else {
		buffer->data[field->content] = (uint8_t)below(16);
	}
	free(spare);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed)
{
	struct buffer body = { data + 1, size - 1, room - 1 };

	chance = seed;
	if (size < 2 || size > room || below(8) == 0)
		return LLVMFuzzerMutate(data, size, room);
	mutate(&body, 0);
	return 1 + body.size;
}
