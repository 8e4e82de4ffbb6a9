/* SPDX-License-Identifier: Apache-2.0 */
/* Lists of strings. */
#ifndef CITADEL_CLI_UTIL_LIST_H
#define CITADEL_CLI_UTIL_LIST_H

#include <stdbool.h>

#include "cli/util/memory.h"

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
bool same_items(const char *const *a, const char *const *b);
char *join(const char *const *items, const char *separator);
void list_free(struct list *list);

#define AUTO_LIST __attribute__((cleanup(list_free)))

#endif
