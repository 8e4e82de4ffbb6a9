// SPDX-License-Identifier: Apache-2.0
/*
 * kernel-codec MESSAGE
 *
 * Reads encodings of MESSAGE, a line of hex each, and prints three lines for each: what
 * protobuf-c encodes from it, what the kernel's codec encodes from it, and as JSON the fields that
 * the kernel's codec decoded, by number. A codec that refuses it prints "refused" instead.
 * For the lists ToMonitor and ToKernel the JSON is an array.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "link.pb-c.h"
#include "lsm-patch/security/citadel/wire/messages.h"
#include "tests/hex.h"

static const struct kind {
	const ProtobufCMessageDescriptor *descriptor;
	const struct citadel_pb_table *table;
	bool list;
} kinds[] = {
	{ &citadel__to_monitor__descriptor, &citadel_kernel_record_table, true },
	{ &citadel__to_kernel__descriptor, &citadel_monitor_record_table, true },
	{ &citadel__refusals__descriptor, &citadel_refusal_table, true },
	{ &citadel__request__descriptor, &citadel_request_table, false },
	{ &citadel__reply__descriptor, &citadel_reply_table, false },
};

/* Of exactly this size, so that the sanitizer sees any overrun. */
static void *allocate(size_t size)
{
	void *memory = malloc(size ? size : 1);

	if (!memory)
		err(2, "malloc");
	return memory;
}

static void print_bytes(FILE *json, const struct citadel_bytes *bytes)
{
	(void)fputc('"', json);
	for (size_t i = 0; i < bytes->len; i++)
		(void)fprintf(json, "%02x", bytes->data[i]);
	(void)fputc('"', json);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tables nest
static void print_fields(FILE *json, const struct citadel_pb_table *table, const char *message)
{
	for (unsigned int i = 0; i < table->count; i++) {
		const struct citadel_pb_field *field = &table->fields[i];
		const void *member = message + field->offset;

		(void)fprintf(json, "%s\"%u\": ", i ? ", " : "{", i + 1);
		if (field->type == CITADEL_PB_MESSAGE && *(const bool *)member)
			print_fields(json, field->table, member);
		else if (field->type == CITADEL_PB_MESSAGE)
			(void)fputs("null", json);
		else if (field->type == CITADEL_PB_BYTES)
			print_bytes(json, member);
		else if (field->type == CITADEL_PB_BOOL)
			(void)fprintf(json, "%d", *(const bool *)member);
		else if (field->type == CITADEL_PB_U32)
			(void)fprintf(json, "%" PRIu32, *(const u32 *)member);
		else
			(void)fprintf(json, "%" PRIu64, *(const u64 *)member);
	}
	(void)fputc('}', json);
}

/* Encodes into ever larger buffers: each one that is too small must be left as it was. */
static void encode(const struct kind *kind, const void *message, struct bytes *all)
{
	for (size_t size = 0;; size += 1 + size / 8) {
		struct citadel_buffer out = { allocate(size), size, 0 };
		int error = (kind->list ? citadel_pb_append : citadel_pb_encode)(&out, kind->table,
										 message);

		if ((error && out.len) || all->size + out.len > MAX_BYTES)
			errx(2,
			     "a failed encoding left something behind, or the output is too long");
		memcpy(all->data + all->size, out.data, out.len);
		all->size += out.len;
		free(out.data);
		if (!error)
			return;
	}
}

static bool recode(const struct kind *kind, struct citadel_bytes in, struct bytes *out, FILE *json)
{
	void *message = allocate(kind->table->size);
	bool ok = citadel_pb_decode(in, kind->table, message) == 0;

	if (ok) {
		encode(kind, message, out);
		print_fields(json, kind->table, message);
	}
	free(message);
	return ok;
}

static bool recode_list(const struct kind *kind, struct citadel_bytes in, struct bytes *out,
			FILE *json)
{
	struct citadel_bytes element;
	int more;

	(void)fputc('[', json);
	for (int i = 0; (more = citadel_pb_next(&in, &element)) > 0; i++) {
		(void)fputs(i ? ", " : "", json);
		if (!recode(kind, element, out, json))
			return false;
	}
	(void)fputc(']', json);
	return more == 0;
}

static void run_kernel_codec(const struct kind *kind, struct citadel_bytes in)
{
	struct bytes out = { 0 };
	char *text;
	size_t size;
	FILE *json = open_memstream(&text, &size);
	bool ok = json && (kind->list ? recode_list : recode)(kind, in, &out, json);

	if (!json || fclose(json) != 0)
		err(2, "open_memstream");
	if (ok)
		print_hex(out.data, out.size);
	puts(ok ? text : "refused\nnull");
	free(text);
}

static void run_protobuf_c(const struct kind *kind, struct citadel_bytes in)
{
	ProtobufCMessage *message =
		protobuf_c_message_unpack(kind->descriptor, NULL, in.len, in.data);
	uint8_t *out;

	if (!message) {
		puts("refused");
		return;
	}
	out = allocate(protobuf_c_message_get_packed_size(message));
	print_hex(out, protobuf_c_message_pack(message, out));
	free(out);
	protobuf_c_message_free_unpacked(message, NULL);
}

int main(int argc, char **argv)
{
	const struct kind *kind = NULL;
	char *line = NULL;
	size_t room = 0;

	for (size_t i = 0; argc == 2 && i < sizeof(kinds) / sizeof(kinds[0]); i++)
		if (strcmp(kinds[i].descriptor->short_name, argv[1]) == 0)
			kind = &kinds[i];
	if (!kind)
		errx(2, "wrong usage");

	while (getline(&line, &room, stdin) > 0) {
		struct bytes given = from_hex(line);
		uint8_t *exact = memcpy(allocate(given.size), given.data, given.size);

		run_protobuf_c(kind, (struct citadel_bytes){ exact, given.size });
		run_kernel_codec(kind, (struct citadel_bytes){ exact, given.size });
		free(exact);
	}
	free(line);
	return 0;
}
