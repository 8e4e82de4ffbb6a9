/* SPDX-License-Identifier: Apache-2.0 */
/* Reading and saving whole files. */
#ifndef CITADEL_CLI_UTIL_FILE_H
#define CITADEL_CLI_UTIL_FILE_H

#include <protobuf-c/protobuf-c.h>

/* Bytes that the buffer owns, followed by a NUL. */
struct buffer {
	char *data;
	size_t size;
};

void buffer_free(struct buffer *buffer);

#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))

static inline ProtobufCBinaryData bytes_of(const struct buffer *buffer)
{
	return (ProtobufCBinaryData){ buffer->size, (uint8_t *)buffer->data };
}

/* These return 0, or -1 with errno set. "-" is standard input; past `limit` the error is EFBIG. */
int read_file(const char *path, size_t limit, struct buffer *content);
int read_all(int fd, size_t limit, struct buffer *content);

/* Opens afresh the file that `fd`, which may be O_PATH, refers to. */
int reopen(int fd, int flags);

/* Makes the folders above `path`, with mode 0700. A failure shows when `path` is used. */
void make_parents(const char *path);

enum save {
	SAVE_REPLACE,
	/* Mode 0600, and EEXIST rather than replace anything. */
	SAVE_NEW_SECRET,
};

/* Whole or not at all, and on the disk when it returns. */
int save_file(const char *path, const void *data, size_t size, enum save how);

/* Within one folder. It is on the disk when this returns. */
int rename_file(const char *from, const char *to);

/* Writes a file's content to `fd`. */
typedef int (*writer)(int fd, const void *content);

/* As save_file(), for content that is not in memory. */
int save_with(const char *path, writer write_content, const void *content, enum save how);
int write_all(int fd, const void *data, size_t size);
/* The writer for a ProtobufCBinaryData. */
int write_bytes(int fd, const void *bytes);

#endif
