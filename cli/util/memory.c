// SPDX-License-Identifier: Apache-2.0
#include "cli/util/memory.h"

#include <citadel/citadel.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void cleanup_free(void *pointer)
{
	free(*(void **)pointer);
}

void cleanup_result(void *pointer)
{
	citadel_free(*(void **)pointer);
}

void cleanup_close(const int *fd)
{
	int error = errno;

	if (*fd >= 0)
		close(*fd);
	errno = error;
}

void *must(void *pointer)
{
	if (!pointer) {
		fputs("citadel: out of memory\n", stderr);
		_exit(EXIT_FAILURE);
	}
	return pointer;
}

char *format(const char *pattern, ...)
{
	va_list arguments;
	char *text;
	int size;

	va_start(arguments, pattern);
	size = vasprintf(&text, pattern, arguments);
	va_end(arguments);
	return must(size < 0 ? NULL : text);
}

void replace(char **text, char *with)
{
	free(*text);
	*text = with;
}

void *grow(void *items, size_t count, size_t item_size)
{
	/* The capacity is the next power of two, so it need not be stored. */
	if (items && (count & (count - 1)))
		return items;
	return must(reallocarray(items, count ? 2 * count : 1, item_size));
}
