// SPDX-License-Identifier: Apache-2.0
#include "tests/fuzz/basics.h"

#include <stdio.h>

#include "common/util/text.h"

static struct arena lasting = { .budget = SIZE_MAX / 2 };
struct arena *scratch = &lasting;
struct signer owner, stranger;

void check_failed(const char *file, int line, const char *what)
{
	fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
	abort();
}

void check_problem(const struct problem *problem)
{
	size_t length = strnlen(problem->cause, sizeof(problem->cause));

	CHECK(problem->code != CITADEL__CODE__CODE_OK);
	CHECK(length && length < sizeof(problem->cause));
	CHECK(text_printable_length(problem->cause) == length);
}

bytes_t copy_of(const void *data, size_t size)
{
	bytes_t copy = { size, arena_alloc(scratch, size) };

	CHECK(copy.data);
	if (data)
		memcpy(copy.data, data, size);
	return copy;
}

bytes_t pack(const void *message)
{
	bytes_t packed = copy_of(NULL, protobuf_c_message_get_packed_size(message));

	CHECK(protobuf_c_message_pack(message, packed.data) == packed.len);
	return packed;
}

bool same_bytes(bytes_t one, bytes_t other)
{
	return one.len == other.len && (!one.len || memcmp(one.data, other.data, one.len) == 0);
}
