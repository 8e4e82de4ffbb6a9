/* SPDX-License-Identifier: Apache-2.0 */
/* Memory, lists, files, time and children. The program exits if memory runs out. */
#ifndef CITADEL_CLI_BASE_H
#define CITADEL_CLI_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "common/util/problem.h"

#define PRINTF(index) __attribute__((format(printf, (index), (index) + 1)))

void cleanup_free(void *pointer);
void cleanup_result(void *pointer);
void cleanup_close(const int *fd);

#define AUTO_FREE __attribute__((cleanup(cleanup_free)))
/* For what libcitadel-ifc returns. */
#define AUTO_RESULT __attribute__((cleanup(cleanup_result)))
#define AUTO_CLOSE __attribute__((cleanup(cleanup_close)))

/* Returns `pointer`, the outcome of an allocation, unless it is NULL. */
void *must(void *pointer) __attribute__((returns_nonnull));
char *format(const char *pattern, ...) PRINTF(1) __attribute__((returns_nonnull));
/* Frees *text and puts `with` in its place. */
void replace(char **text, char *with);
/* Returns an array of `count` items with room for one more. It must have come from here. */
void *grow(void *items, size_t count, size_t item_size) __attribute__((returns_nonnull));

/* Strings that the list owns. `items` ends with NULL, unless it is NULL itself. */
struct list {
	const char **items;
	size_t count;
};

void list_add(struct list *list, const char *item);
void list_addf(struct list *list, const char *pattern, ...) PRINTF(2);
/* Bytewise, dropping repeats. */
void list_sort(struct list *list);
/* In a list that has been sorted. */
bool list_search(const struct list *list, const char *item);
/* These take lists that end with NULL, or NULL for an empty one. */
void list_add_all(struct list *list, const char *const *items);
void list_add_missing(struct list *list, const char *const *items, const char *const *present);
bool contains(const char *const *items, const char *item);
char *join(const char *const *items, const char *separator);
void list_free(struct list *list);

#define AUTO_LIST __attribute__((cleanup(list_free)))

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

enum save {
	SAVE_REPLACE,
	/* Mode 0600, and EEXIST rather than replace anything. */
	SAVE_NEW_SECRET,
};

/* Whole or not at all, and on the disk when it returns. */
int save_file(const char *path, const void *data, size_t size, enum save how);

/* Writes a file's content to `fd`. */
typedef int (*writer)(int fd, const void *content);

/* As save_file(), for content that is not in memory. */
int save_with(const char *path, writer write_content, const void *content, enum save how);
int write_all(int fd, const void *data, size_t size);
/* The writer for a ProtobufCBinaryData. */
int write_bytes(int fd, const void *bytes);

/* On a clock that only goes forward. */
uint64_t now_ms(void);
void sleep_ms(unsigned int duration);

/* What in_child() adds to the number of a signal that killed the child. */
#define KILLED_BY 128

/*
 * Runs `work` in a child, which may take on a label that this process must not. Returns what `work`
 * returned, from 0 to 127; or says why there is no child and returns -1.
 */
int in_child(int (*work)(const void *), const void *argument);

#endif
