// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - A small, table-driven protobuf codec
 */

#include <linux/errno.h>
#include <linux/string.h>

#include "codec.h"

#define MAX_VARINT	10
#define MAX_NUMBER	((1U << 29) - 1)

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

/* One field as it is on the wire. */
struct wire_field {
	u32 number;
	enum wire_type type;
	u64 value;
	struct citadel_bytes bytes;
};

static enum wire_type wire_type_of(enum citadel_pb_type type)
{
	switch (type) {
	case CITADEL_PB_FIXED64:
		return WIRE_FIXED64;
	case CITADEL_PB_BYTES:
	case CITADEL_PB_MESSAGE:
		return WIRE_BYTES;
	default:
		return WIRE_VARINT;
	}
}

static size_t format_varint(u8 *to, u64 value)
{
	size_t len = 0;

	for (; value >= 0x80; value >>= 7)
		to[len++] = value | 0x80;
	to[len++] = value;
	return len;
}

static bool put_bytes(struct citadel_buffer *out, const u8 *data, size_t len)
{
	if (len > out->size - out->len)
		return false;
	memcpy(out->data + out->len, data, len);
	out->len += len;
	return true;
}

static bool put_varint(struct citadel_buffer *out, u64 value)
{
	u8 bytes[MAX_VARINT];

	if (value < 0x80 && out->len < out->size) {
		out->data[out->len++] = value;
		return true;
	}
	return put_bytes(out, bytes, format_varint(bytes, value));
}

static bool put_fixed64(struct citadel_buffer *out, u64 value)
{
	u8 bytes[sizeof(value)];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = value >> (8 * i);
	return put_bytes(out, bytes, sizeof(bytes));
}

static bool put_fields(struct citadel_buffer *out,
		       const struct citadel_pb_table *table, const void *message);

/* Leaves one byte for the length, and makes more room if that is not enough. */
static bool put_message(struct citadel_buffer *out,
			const struct citadel_pb_table *table, const void *message)
{
	size_t start = out->len + 1, len, extra;
	u8 prefix[MAX_VARINT];

	if (!put_varint(out, 0) || !put_fields(out, table, message))
		return false;
	len = out->len - start;
	extra = format_varint(prefix, len) - 1;
	if (extra > out->size - out->len)
		return false;
	if (extra)
		memmove(out->data + start + extra, out->data + start, len);
	memcpy(out->data + start - 1, prefix, extra + 1);
	out->len += extra;
	return true;
}

/* As in proto3, a field that has its default value is left out. */
static bool put_field(struct citadel_buffer *out, u32 number,
		      const struct citadel_pb_field *field, const void *member)
{
	const struct citadel_bytes *bytes = NULL;
	u64 value;

	switch (field->type) {
	case CITADEL_PB_U32:
		value = *(const u32 *)member;
		break;
	case CITADEL_PB_BOOL:
	case CITADEL_PB_MESSAGE:
		value = *(const bool *)member;
		break;
	case CITADEL_PB_BYTES:
		bytes = member;
		value = bytes->len;
		break;
	default:
		value = *(const u64 *)member;
		break;
	}
	if (!value)
		return true;

	if (!put_varint(out, number << 3 | wire_type_of(field->type)))
		return false;
	if (field->type == CITADEL_PB_MESSAGE)
		return put_message(out, field->table, member);
	if (field->type == CITADEL_PB_FIXED64)
		return put_fixed64(out, value);
	return put_varint(out, value) &&
	       (!bytes || put_bytes(out, bytes->data, bytes->len));
}

static bool put_fields(struct citadel_buffer *out,
		       const struct citadel_pb_table *table, const void *message)
{
	for (u32 i = 0; i < table->count; i++) {
		const struct citadel_pb_field *field = &table->fields[i];

		if (!put_field(out, i + 1, field, message + field->offset))
			return false;
	}
	return true;
}

/* Returns 0, or -EMSGSIZE and leaves @out->len as it was. */
int citadel_pb_encode(struct citadel_buffer *out,
		      const struct citadel_pb_table *table, const void *message)
{
	size_t start = out->len;

	if (put_fields(out, table, message))
		return 0;
	out->len = start;
	return -EMSGSIZE;
}

/* Adds an element to a list. Fails as citadel_pb_encode() does. */
int citadel_pb_append(struct citadel_buffer *out,
		      const struct citadel_pb_table *table, const void *message)
{
	size_t start = out->len;

	if (put_varint(out, 1 << 3 | WIRE_BYTES) && put_message(out, table, message))
		return 0;
	out->len = start;
	return -EMSGSIZE;
}

static bool take_bytes(struct citadel_bytes *in, u64 len, struct citadel_bytes *bytes)
{
	if (len > in->len)
		return false;
	bytes->data = in->data;
	bytes->len = len;
	in->data += len;
	in->len -= len;
	return true;
}

static bool take_varint(struct citadel_bytes *in, u64 *value)
{
	*value = 0;
	for (int i = 0; i < MAX_VARINT && in->len; i++) {
		u8 byte = *in->data++;

		in->len--;
		*value |= (u64)(byte & 0x7f) << (7 * i);
		if (byte < 0x80)
			return true;
	}
	return false;
}

static bool take_fixed(struct citadel_bytes *in, size_t len, u64 *value)
{
	struct citadel_bytes bytes;

	if (!take_bytes(in, len, &bytes))
		return false;
	for (*value = 0; len--;)
		*value = *value << 8 | bytes.data[len];
	return true;
}

static bool take_field(struct citadel_bytes *in, struct wire_field *wire)
{
	u64 tag;

	if (!take_varint(in, &tag) || !(tag >> 3) || tag >> 3 > MAX_NUMBER)
		return false;
	wire->number = tag >> 3;
	wire->type = tag & 7;

	switch (wire->type) {
	case WIRE_VARINT:
		return take_varint(in, &wire->value);
	case WIRE_FIXED64:
		return take_fixed(in, sizeof(u64), &wire->value);
	case WIRE_FIXED32:
		return take_fixed(in, sizeof(u32), &wire->value);
	case WIRE_BYTES:
		return take_varint(in, &wire->value) &&
		       take_bytes(in, wire->value, &wire->bytes);
	}
	return false;
}

/* Skips unknown fields. A field given twice is merged, as protobuf requires. */
static bool take_fields(struct citadel_bytes in,
			const struct citadel_pb_table *table, void *message)
{
	while (in.len) {
		const struct citadel_pb_field *field;
		struct wire_field wire = {};
		void *member;

		if (!take_field(&in, &wire))
			return false;
		if (wire.number > table->count)
			continue;
		field = &table->fields[wire.number - 1];
		if (wire.type != wire_type_of(field->type))
			return false;

		member = message + field->offset;
		switch (field->type) {
		case CITADEL_PB_U32:
			*(u32 *)member = wire.value;
			break;
		case CITADEL_PB_U64:
		case CITADEL_PB_FIXED64:
			*(u64 *)member = wire.value;
			break;
		case CITADEL_PB_BOOL:
			*(bool *)member = wire.value;
			break;
		case CITADEL_PB_BYTES:
			*(struct citadel_bytes *)member = wire.bytes;
			break;
		case CITADEL_PB_MESSAGE:
			*(bool *)member = true;
			if (!take_fields(wire.bytes, field->table, member))
				return false;
			break;
		}
	}
	return true;
}

/* Returns 0 or -EBADMSG. */
int citadel_pb_decode(struct citadel_bytes in,
		      const struct citadel_pb_table *table, void *message)
{
	memset(message, 0, table->size);
	return take_fields(in, table, message) ? 0 : -EBADMSG;
}

/* Takes an element off a list. Returns 1, 0 at the end, or -EBADMSG. */
int citadel_pb_next(struct citadel_bytes *in, struct citadel_bytes *element)
{
	while (in->len) {
		struct wire_field wire;

		if (!take_field(in, &wire))
			return -EBADMSG;
		if (wire.number != 1)
			continue;
		if (wire.type != WIRE_BYTES)
			return -EBADMSG;
		*element = wire.bytes;
		return 1;
	}
	return 0;
}
