// SPDX-License-Identifier: Apache-2.0
#include "monitor/questions.h"

#include <endian.h>
#include <string.h>

#define TAG(number, type) ((number) << 3 | PROTOBUF_C_WIRE_TYPE_##type)
/* Longer varints, whose meaning parsers disagree on, are left to protobuf-c. */
#define MAX_NUMBER_BYTES 9
#define MAX_LENGTH_BYTES 3

/* A field that is absent, out of turn or malformed is not taken, so the reader does not end. */
struct reader {
	uint8_t *at;
	const uint8_t *end;
};

/* Gives the varint after @tag, and returns where that ends; or NULL. */
static inline uint8_t *peek_varint(const struct reader *in, uint8_t tag, int most, uint64_t *value)
{
	uint8_t *at = in->at;

	if (at == in->end || *at++ != tag)
		return NULL;
	*value = 0;
	for (int i = 0; i < most && at < in->end; i++) {
		*value |= (uint64_t)(*at & 0x7f) << 7 * i;
		if (*at++ < 0x80)
			return at;
	}
	return NULL;
}

static inline uint64_t take_number(struct reader *in, uint8_t number)
{
	uint64_t value;
	uint8_t *next = peek_varint(in, TAG(number, VARINT), MAX_NUMBER_BYTES, &value);

	if (!next)
		return 0;
	in->at = next;
	return value;
}

static uint64_t take_fixed64(struct reader *in, uint8_t number)
{
	uint64_t value;

	if ((size_t)(in->end - in->at) <= sizeof(value) || *in->at != TAG(number, 64BIT))
		return 0;
	memcpy(&value, in->at + 1, sizeof(value));
	in->at += 1 + sizeof(value);
	return le64toh(value);
}

/* @data is NULL if the field is not there. */
static inline ProtobufCBinaryData take_bytes(struct reader *in, uint8_t number)
{
	uint64_t size;
	uint8_t *data = peek_varint(in, TAG(number, LENGTH_PREFIXED), MAX_LENGTH_BYTES, &size);

	if (!data || size > (size_t)(in->end - data))
		return (ProtobufCBinaryData){ 0 };
	in->at = data + size;
	return (ProtobufCBinaryData){ size, data };
}

static struct reader reader_of(ProtobufCBinaryData bytes)
{
	return (struct reader){ bytes.data, bytes.data + bytes.len };
}

/* An aligned copy of a packed array of little-endian numbers of @size bytes, or NULL. */
static void *copy_array(struct arena *arena, ProtobufCBinaryData packed, size_t size, size_t *count)
{
	void *copy = NULL;

	if (BYTE_ORDER == LITTLE_ENDIAN && packed.len && packed.len % size == 0)
		copy = arena_alloc(arena, packed.len);
	*count = packed.len / size;
	return copy ? memcpy(copy, packed.data, packed.len) : NULL;
}

static bool read_subject(struct arena *arena, struct reader in, Citadel__Subject *subject)
{
	ProtobufCBinaryData groups;

	subject->label = take_bytes(&in, 1);
	subject->uid = (uint32_t)take_number(&in, 2);
	subject->gid = (uint32_t)take_number(&in, 3);
	groups = take_bytes(&in, 4);
	subject->groups = copy_array(arena, groups, sizeof(uint32_t), &subject->n_groups);
	subject->program = take_fixed64(&in, 5);
	subject->stripped = take_number(&in, 6) != 0;
	subject->token = (uint32_t)take_number(&in, 7);
	subject->frozen = take_number(&in, 8) != 0;
	subject->account = (uint32_t)take_number(&in, 10);
	return in.at == in.end && (subject->groups || !groups.len);
}

static bool read_place(struct arena *arena, struct reader in, Citadel__Place *place)
{
	ProtobufCBinaryData anchors;

	place->kind = (Citadel__PlaceKind)take_number(&in, 1);
	place->address = take_bytes(&in, 2);
	place->port = (uint32_t)take_number(&in, 3);
	anchors = take_bytes(&in, 4);
	place->anchors = copy_array(arena, anchors, sizeof(uint64_t), &place->n_anchors);
	place->output = take_number(&in, 5) != 0;
	return in.at == in.end && (place->anchors || !anchors.len);
}

/* One record, and the messages in it. */
struct parts {
	Citadel__KernelRecord record;
	Citadel__Question question;
	Citadel__Subject subject;
	Citadel__Place place;
};

static bool read_question(struct arena *arena, struct reader in, struct parts *parts)
{
	Citadel__Question *question = &parts->question;
	ProtobufCBinaryData subject, place;

	question->id = take_number(&in, 1);
	subject = take_bytes(&in, 2);
	question->operation = (Citadel__Operation)take_number(&in, 3);
	question->object = take_bytes(&in, 4);
	place = take_bytes(&in, 5);
	question->time = take_number(&in, 6);
	question->can_report = take_number(&in, 7) != 0;
	question->subject = &parts->subject;
	question->place = place.data ? &parts->place : NULL;
	return in.at == in.end && subject.data &&
	       read_subject(arena, reader_of(subject), &parts->subject) &&
	       (!place.data || read_place(arena, reader_of(place), &parts->place));
}

/* The Question that is all there is of the next record; else @data is NULL. */
static ProtobufCBinaryData take_question(struct reader *in)
{
	ProtobufCBinaryData record = take_bytes(in, 1), question;
	struct reader inside;

	if (!record.data)
		return record;
	inside = reader_of(record);
	question = take_bytes(&inside, CITADEL__KERNEL_RECORD__RECORD_QUESTION);
	return inside.at == inside.end ? question : (ProtobufCBinaryData){ 0 };
}

static Citadel__KernelRecord *unpack_record(struct arena *arena, ProtobufCBinaryData question)
{
	struct parts *parts = arena_alloc(arena, sizeof(*parts));

	if (!parts || !question.data)
		return NULL;
	parts->record.base.descriptor = &citadel__kernel_record__descriptor;
	parts->question.base.descriptor = &citadel__question__descriptor;
	parts->subject.base.descriptor = &citadel__subject__descriptor;
	parts->place.base.descriptor = &citadel__place__descriptor;
	parts->record.record_case = CITADEL__KERNEL_RECORD__RECORD_QUESTION;
	parts->record.question = &parts->question;
	return read_question(arena, reader_of(question), parts) ? &parts->record : NULL;
}

Citadel__ToMonitor *questions_unpack(struct arena *arena, ProtobufCBinaryData bytes)
{
	struct reader in = reader_of(bytes);
	Citadel__ToMonitor *batch;
	size_t count = 0;

	for (; in.at < in.end; count++)
		if (!take_question(&in).data)
			return NULL;
	batch = arena_alloc(arena, sizeof(*batch) + count * sizeof(void *));
	if (!batch)
		return NULL;
	batch->base.descriptor = &citadel__to_monitor__descriptor;
	batch->records = (void *)(batch + 1);
	for (in = reader_of(bytes); batch->n_records < count; batch->n_records++) {
		batch->records[batch->n_records] = unpack_record(arena, take_question(&in));
		if (!batch->records[batch->n_records])
			return NULL;
	}
	return batch;
}

static uint8_t *put_number(uint8_t *out, uint8_t number, uint64_t value)
{
	if (!value)
		return out;
	*out++ = TAG(number, VARINT);
	for (; value >= 0x80; value >>= 7)
		*out++ = (uint8_t)(value | 0x80);
	*out++ = (uint8_t)value;
	return out;
}

/* Of the bytes that follow it, up to @end. */
static void put_header(uint8_t *out, uint8_t number, const uint8_t *end)
{
	_Static_assert(ANSWER_MAX_SIZE < 0x80, "a length takes one byte");
	out[0] = TAG(number, LENGTH_PREFIXED);
	out[1] = (uint8_t)(end - out - 2);
}

size_t answer_pack(uint64_t id, const struct policy_answer *answer, uint8_t out[ANSWER_MAX_SIZE])
{
	uint8_t *end = put_number(out + 4, 1, id);

	end = put_number(end, 2, answer->verdict);
	end = put_number(end, 3, answer->unconditional);
	if (answer->label.size) {
		uint8_t *label = end;

		end = mempcpy(label + 2, answer->label.bytes, sizeof(answer->label.bytes));
		put_header(label, 4, end);
	}
	end = put_number(end, 5, answer->report);
	end = put_number(end, 6, answer->passing);
	put_header(out + 2, CITADEL__MONITOR_RECORD__RECORD_ANSWER, end);
	put_header(out, 1, end);
	return (size_t)(end - out);
}
