/* SPDX-License-Identifier: Apache-2.0 */
/* Allocating, and cleaning up at the end of a scope. The program exits if memory runs out. */
#ifndef CITADEL_CLI_UTIL_MEMORY_H
#define CITADEL_CLI_UTIL_MEMORY_H

#include <stddef.h>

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

#endif
