/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - A small, table-driven protobuf codec
 *
 * It allocates nothing and recurses only as deep as the tables nest. It needs
 * no more than string.h, so that the tests can compile it in user space.
 */

#ifndef _SECURITY_CITADEL_CODEC_H
#define _SECURITY_CITADEL_CODEC_H

#include <linux/types.h>

enum citadel_pb_type {
	CITADEL_PB_U32,		/* u32: uint32 or an enum */
	CITADEL_PB_U64,		/* u64: uint64 */
	CITADEL_PB_BOOL,	/* bool */
	CITADEL_PB_FIXED64,	/* u64: fixed64 */
	CITADEL_PB_BYTES,	/* struct citadel_bytes: bytes, or a packed array */
	CITADEL_PB_MESSAGE,	/* a struct that begins with "bool present" */
};

/* Borrowed bytes. After decoding they point into the input. */
struct citadel_bytes {
	const u8 *data;
	size_t len;
};

struct citadel_pb_field {
	enum citadel_pb_type type;
	unsigned int offset;
	const struct citadel_pb_table *table;
};

/* Describes a struct of @size bytes whose fields are numbered 1 to @count. */
struct citadel_pb_table {
	const struct citadel_pb_field *fields;
	unsigned int count;
	unsigned int size;
};

/* Output: @len of the @size bytes at @data are in use. */
struct citadel_buffer {
	u8 *data;
	size_t size;
	size_t len;
};

int citadel_pb_encode(struct citadel_buffer *out,
		      const struct citadel_pb_table *table, const void *message);
int citadel_pb_decode(struct citadel_bytes in,
		      const struct citadel_pb_table *table, void *message);

/* These two handle a list: a message whose only field is repeated, number 1. */
int citadel_pb_append(struct citadel_buffer *out,
		      const struct citadel_pb_table *table, const void *message);
int citadel_pb_next(struct citadel_bytes *in, struct citadel_bytes *element);

#endif /* _SECURITY_CITADEL_CODEC_H */
