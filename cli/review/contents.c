// SPDX-License-Identifier: Apache-2.0
#include "cli/review/contents.h"

#include <endian.h>
#include <limits.h>
#include <stddef.h>
#include <string.h>

static int rank(char byte)
{
	if (!byte)
		return 0;
	return byte == '/' ? 1 : (unsigned char)byte + 1;
}

int compare_names(const char *one, const char *other)
{
	while (*one && *one == *other) {
		one++;
		other++;
	}
	return rank(*one) - rank(*other);
}

bool is_plain_path(const char *name)
{
	for (;; name++) {
		size_t length = strcspn(name, "/");

		if (length > NAME_MAX || (length <= 2 && strspn(name, ".") == length))
			return false;
		name += length;
		if (!*name)
			return true;
	}
}

static bool is_at_or_below(const char *name, const char *folder)
{
	size_t length = strlen(folder);

	return strncmp(name, folder, length) == 0 && (!name[length] || name[length] == '/');
}

/* In that order, whatever lies below a name comes straight after it. */
static bool check_name(const char *name, const char *previous, struct problem *problem)
{
	if (strlen(name) > MAX_NAME_LENGTH)
		return FAIL(problem, LIMIT, "the name '%.200s...' is longer than %d bytes", name,
			    MAX_NAME_LENGTH);
	if (!is_plain_path(name))
		return FAIL(
			problem, INVALID,
			"the name '%.200s' is not a relative path, or has a part that is empty, too long, '.' or '..'",
			name);
	if (is_at_or_below(name, RECEIPT_NAME))
		return FAIL(problem, INVALID, "the name '%s' is kept for the receipt",
			    RECEIPT_NAME);
	if (previous && is_at_or_below(name, previous))
		return FAIL(problem, INVALID, "the name '%.200s' is used twice", previous);
	return !previous || compare_names(previous, name) < 0 ||
	       FAIL(problem, INVALID, "the name '%.200s' is out of order", name);
}

static bool check_count(size_t count, struct problem *problem)
{
	if (!count)
		return FAIL(problem, INVALID, "a submission needs at least one file");
	return count <= MAX_SUBMITTED_FILES ||
	       FAIL(problem, LIMIT, "a submission can have at most %d files", MAX_SUBMITTED_FILES);
}

bool contents_check(const struct contents *contents, struct problem *problem)
{
	uint64_t room = MAX_SUBMITTED_BYTES;

	if (!check_count(contents->count, problem))
		return false;
	for (size_t i = 0; i < contents->count; i++) {
		const struct item *item = &contents->items[i];

		if (!check_name(item->name, i ? item[-1].name : NULL, problem))
			return false;
		if (item->size > room)
			return FAIL(problem, LIMIT, "a submission can have at most %d MiB",
				    (int)(MAX_SUBMITTED_BYTES >> 20));
		room -= item->size;
	}
	return true;
}

ProtobufCBinaryData contents_head(const struct contents *contents, struct arena *arena)
{
	struct frozen_header header = {
		FROZEN_MAGIC, htole32(FROZEN_FORMAT), htole32((uint32_t)contents->count), 0, { 0 }
	};
	size_t names_size = 0, list_size;
	uint8_t *head, *end;

	for (size_t i = 0; i < contents->count; i++)
		names_size += strlen(contents->items[i].name) + 1;
	list_size = names_size + contents->count * sizeof(struct frozen_file);
	head = arena_alloc(arena, sizeof(header) + list_size);
	if (!head)
		return (ProtobufCBinaryData){ 0 };
	end = head + sizeof(header);
	for (size_t i = 0; i < contents->count; i++)
		end = mempcpy(end, contents->items[i].name, strlen(contents->items[i].name) + 1);
	for (size_t i = 0; i < contents->count; i++) {
		struct frozen_file file = { .size = htole64(contents->items[i].size) };

		memcpy(file.sha256, contents->items[i].sha256, sizeof(file.sha256));
		end = mempcpy(end, &file, sizeof(file));
	}
	header.names_size = htole64(names_size);
	crypto_hash_sha256(header.list_sha256, head + sizeof(header), list_size);
	memcpy(head, &header, sizeof(header));
	return (ProtobufCBinaryData){ sizeof(header) + list_size, head };
}

/* Takes @size bytes off the front of @rest. */
static const uint8_t *take(ProtobufCBinaryData *rest, uint64_t size, struct problem *problem)
{
	const uint8_t *start = rest->data;

	if (size > rest->len) {
		problem_set(problem, CITADEL__CODE__CODE_INVALID, "it is cut short");
		return NULL;
	}
	rest->data += size;
	rest->len -= size;
	return start;
}

static bool read_list(ProtobufCBinaryData *rest, struct contents *contents, struct problem *problem)
{
	for (size_t i = 0; i < contents->count; i++) {
		contents->items[i].name = (const char *)take(
			rest, strnlen((const char *)rest->data, rest->len) + 1, problem);
		if (!contents->items[i].name)
			return false;
	}
	for (size_t i = 0; i < contents->count; i++) {
		struct frozen_file file;
		const uint8_t *bytes = take(rest, sizeof(file), problem);

		if (!bytes)
			return false;
		memcpy(&file, bytes, sizeof(file));
		contents->items[i].size = le64toh(file.size);
		memcpy(contents->items[i].sha256, file.sha256, sizeof(file.sha256));
	}
	return true;
}

static bool read_files(ProtobufCBinaryData rest, struct contents *contents, struct problem *problem)
{
	for (size_t i = 0; i < contents->count; i++) {
		struct item *item = &contents->items[i];
		uint8_t sha256[sizeof(item->sha256)];

		item->data = take(&rest, item->size, problem);
		if (!item->data)
			return false;
		crypto_hash_sha256(sha256, item->data, item->size);
		if (memcmp(sha256, item->sha256, sizeof(sha256)) != 0)
			return FAIL(problem, INVALID, "'%.200s' does not have the listed SHA-256",
				    item->name);
	}
	return !rest.len || FAIL(problem, INVALID, "it has bytes that belong to no file");
}

bool contents_parse(ProtobufCBinaryData copy, struct arena *arena, struct contents *contents,
		    struct problem *problem)
{
	ProtobufCBinaryData rest = copy, head;
	struct frozen_header header;

	if (!take(&rest, sizeof(header), problem))
		return false;
	memcpy(&header, copy.data, sizeof(header));
	if (memcmp(header.magic, FROZEN_MAGIC, sizeof(header.magic)) != 0 ||
	    le32toh(header.format) != FROZEN_FORMAT)
		return FAIL(problem, INVALID, "it is not a frozen copy of format %d",
			    FROZEN_FORMAT);
	contents->count = le32toh(header.count);
	if (!check_count(contents->count, problem))
		return false;
	contents->items = arena_alloc(arena, contents->count * sizeof(*contents->items));
	if (!arena_succeeded(arena, problem) || !read_list(&rest, contents, problem) ||
	    !contents_check(contents, problem))
		return false;
	head = contents_head(contents, arena);
	if (!arena_succeeded(arena, problem))
		return false;
	if (!head.data || memcmp(head.data, copy.data, sizeof(header)) != 0)
		return FAIL(problem, INVALID, "its header does not match its list of files");
	return read_files(rest, contents, problem);
}
