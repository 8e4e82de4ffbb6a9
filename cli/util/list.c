// SPDX-License-Identifier: Apache-2.0
#include "cli/util/list.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/util/memory.h"

void list_add(struct list *list, const char *item)
{
	if (!list->items)
		list->items = grow(NULL, 0, sizeof(char *));
	list->items = grow(list->items, list->count + 1, sizeof(char *));
	list->items[list->count++] = must(strdup(item));
	list->items[list->count] = NULL;
}

void list_addf(struct list *list, const char *pattern, ...)
{
	AUTO_FREE char *item = NULL;
	va_list arguments;
	int size;

	va_start(arguments, pattern);
	size = vasprintf(&item, pattern, arguments);
	va_end(arguments);
	list_add(list, must(size < 0 ? NULL : item));
}

static int compare_items(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void list_sort(struct list *list)
{
	size_t kept = 1;

	if (!list->count)
		return;
	qsort(list->items, list->count, sizeof(char *), compare_items);
	for (size_t i = 1; i < list->count; i++) {
		if (strcmp(list->items[i], list->items[kept - 1]) == 0)
			free((char *)list->items[i]);
		else
			list->items[kept++] = list->items[i];
	}
	list->count = kept;
	list->items[kept] = NULL;
}

bool list_search(const struct list *list, const char *item)
{
	return list->count &&
	       bsearch(&item, list->items, list->count, sizeof(char *), compare_items);
}

void list_add_all(struct list *list, const char *const *items)
{
	list_add_missing(list, items, NULL);
}

void list_add_missing(struct list *list, const char *const *items, const char *const *present)
{
	for (; items && *items; items++)
		if (!contains(present, *items))
			list_add(list, *items);
}

bool contains(const char *const *items, const char *item)
{
	for (; items && *items; items++)
		if (strcmp(*items, item) == 0)
			return true;
	return false;
}

char *join(const char *const *items, const char *separator)
{
	char *text = must(strdup(""));

	for (size_t i = 0; items && items[i]; i++)
		replace(&text, format("%s%s%s", text, i ? separator : "", items[i]));
	return text;
}

void list_free(struct list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free((char *)list->items[i]);
	free(list->items);
	*list = (struct list){ 0 };
}

bool same_items(const char *const *a, const char *const *b)
{
	for (; a && b && *a && *b; a++, b++)
		if (strcmp(*a, *b) != 0)
			return false;
	return !(a && *a) && !(b && *b);
}
