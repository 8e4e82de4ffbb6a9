// SPDX-License-Identifier: Apache-2.0
/*
 * The kernel's protobuf codec, with each table alone and as a list. What decodes points only into
 * the input, encodes to no more bytes, and decodes from those to the same fields.
 */
#include <errno.h>

#include "lsm-patch/security/citadel/wire/messages.h"
#include "tests/fuzz/fuzz.h"

static const struct citadel_pb_table *const tables[] = {
	&citadel_monitor_record_table, &citadel_request_table, &citadel_kernel_record_table,
	&citadel_refusal_table,	       &citadel_reply_table,   &citadel_delegation_table,
	&citadel_flow_table,
};

const unsigned int target_modes = 2 * ARRAY_SIZE(tables);

/* Of exactly this size, so that the sanitizer sees any overrun. */
static struct citadel_buffer buffer_of(size_t size)
{
	return (struct citadel_buffer){ copy_of(NULL, size).data, size, 0 };
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tables nest
static void fill(const struct citadel_pb_table *table, uint8_t *message)
{
	for (unsigned int i = 0; i < table->count; i++) {
		const struct citadel_pb_field *field = &table->fields[i];
		uint8_t *member = message + field->offset;

		if (field->type == CITADEL_PB_BYTES)
			*(struct citadel_bytes *)member =
				(struct citadel_bytes){ (const u8 *)"sixteen  letters", 16 };
		else
			*member = 1;
		if (field->type == CITADEL_PB_MESSAGE)
			fill(field->table, member);
	}
}

void target_start(void)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(tables); i++) {
		struct citadel_buffer one = buffer_of(4096), list = buffer_of(8192);
		uint8_t *message = copy_of(NULL, tables[i]->size).data;

		fill(tables[i], message);
		CHECK(citadel_pb_encode(&one, tables[i], message) == 0);
		for (int copies = 0; copies < 2; copies++)
			CHECK(citadel_pb_append(&list, tables[i], message) == 0);
		add_seed(2 * i, (bytes_t){ one.len, one.data });
		add_seed(2 * i + 1, (bytes_t){ list.len, list.data });
	}
}

static bool is_within(struct citadel_bytes part, struct citadel_bytes whole)
{
	return !part.len ||
	       (part.data >= whole.data && part.data + part.len <= whole.data + whole.len);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tables nest
static void compare(const struct citadel_pb_table *table, const uint8_t *first,
		    const uint8_t *second, struct citadel_bytes input)
{
	for (unsigned int i = 0; i < table->count; i++) {
		const struct citadel_pb_field *field = &table->fields[i];
		const void *one = first + field->offset, *other = second + field->offset;

		if (field->type == CITADEL_PB_BYTES) {
			const struct citadel_bytes *a = one, *b = other;

			CHECK(is_within(*a, input) && a->len == b->len);
			CHECK(!a->len || memcmp(a->data, b->data, a->len) == 0);
		} else if (field->type == CITADEL_PB_U32) {
			CHECK(*(const u32 *)one == *(const u32 *)other);
		} else if (field->type == CITADEL_PB_U64 || field->type == CITADEL_PB_FIXED64) {
			CHECK(*(const u64 *)one == *(const u64 *)other);
		} else {
			CHECK(*(const bool *)one == *(const bool *)other);
		}
		if (field->type == CITADEL_PB_MESSAGE)
			compare(field->table, one, other, input);
	}
}

static bool recode(const struct citadel_pb_table *table, struct citadel_bytes input, bool listed)
{
	__typeof__(citadel_pb_encode) *encode = listed ? citadel_pb_append : citadel_pb_encode;
	uint8_t *first = copy_of(NULL, table->size).data, *second = copy_of(NULL, table->size).data;
	/* An element has a tag and a length before it. */
	struct citadel_buffer out = buffer_of(input.len + (listed ? 4 : 0)), exact;
	int error = citadel_pb_decode(input, table, first);
	struct citadel_bytes encoded;

	CHECK(!error || error == -EBADMSG);
	if (error)
		return false;
	CHECK(encode(&out, table, first) == 0);
	encoded = (struct citadel_bytes){ out.data, out.len };
	if (listed) {
		struct citadel_bytes list = encoded;

		CHECK(citadel_pb_next(&list, &encoded) == 1 && !list.len);
	}
	CHECK(citadel_pb_decode(encoded, table, second) == 0);
	compare(table, first, second, input);

	exact = buffer_of(out.len);
	CHECK(encode(&exact, table, second) == 0 && exact.len == out.len);
	CHECK(memcmp(exact.data, out.data, out.len) == 0);
	for (size_t lack = 1; lack <= out.len; lack *= 7) {
		struct citadel_buffer small = buffer_of(out.len - lack);

		CHECK(encode(&small, table, first) == -EMSGSIZE && !small.len);
	}
	return true;
}

bool target_run(unsigned int mode, bytes_t input)
{
	const struct citadel_bytes whole = { input.data, input.len };
	struct citadel_bytes rest = whole, element;
	int more;

	if (mode % 2 == 0)
		return recode(tables[mode / 2], whole, false);
	while ((more = citadel_pb_next(&rest, &element)) > 0) {
		CHECK(is_within(element, whole) && is_within(rest, whole));
		if (!recode(tables[mode / 2], element, true))
			return false;
	}
	CHECK(more == -EBADMSG || (!more && !rest.len));
	return !more;
}
