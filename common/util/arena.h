/* SPDX-License-Identifier: Apache-2.0 */
/* Memory that is freed all at once and has a budget: for messages, unpacked or being built. */
#ifndef CITADEL_COMMON_UTIL_ARENA_H
#define CITADEL_COMMON_UTIL_ARENA_H

#include <protobuf-c/protobuf-c.h>

#include "common/util/problem.h"

/* Start with { .budget = BYTES }. */
struct arena {
	size_t budget;
	size_t used;
	/* An allocation has failed since the last arena_clear(). */
	bool exhausted;
	/* It holds a secret, which arena_clear() is to overwrite. */
	bool wipes;
	struct arena_block *blocks;
	/* What is left of the block that small allocations share. */
	char *spare;
	size_t spare_size;
};

/* Frees everything. The arena can be used again. */
void arena_clear(struct arena *arena);

#define SCOPED_ARENA __attribute__((cleanup(arena_clear))) struct arena

/* Zeroed memory, or NULL. */
MUST_CHECK void *arena_alloc(struct arena *arena, size_t size);

/* An empty message of that type, or NULL. */
MUST_CHECK void *arena_message(struct arena *arena, const ProtobufCMessageDescriptor *type);

/* A copy of @bytes with a NUL after it, or no bytes if the arena is exhausted. */
ProtobufCBinaryData arena_copy(struct arena *arena, ProtobufCBinaryData bytes);

/* Fails if any allocation has. */
MUST_CHECK bool arena_succeeded(const struct arena *arena, struct problem *problem);

/* Never NULL: gives "" if the arena is exhausted, so that a builder need check only once. */
char *arena_printf(struct arena *arena, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* As arena_printf() with "%s". */
char *arena_text(struct arena *arena, const char *text);

/* The same, for @bytes in hexadecimal. */
const char *arena_hex(struct arena *arena, ProtobufCBinaryData bytes);

/* The message, or NULL if it is malformed or over budget. */
MUST_CHECK void *arena_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
			      ProtobufCBinaryData bytes);

/*
 * Also NULL if any of @bytes would go unheeded: a field that is unknown or given twice, or the
 * rest of a string after a NUL.
 */
MUST_CHECK void *arena_unpack_exactly(struct arena *arena, const ProtobufCMessageDescriptor *type,
				      ProtobufCBinaryData bytes);

#endif
