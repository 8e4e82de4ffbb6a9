// SPDX-License-Identifier: Apache-2.0
#include <citadel/citadel.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cli/base.h"
#include "cli/text.h"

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

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

int read_file(const char *path, size_t limit, struct buffer *content)
{
	AUTO_CLOSE int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
						   : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? -1 : read_all(fd, limit, content);
}

int read_all(int fd, size_t limit, struct buffer *content)
{
	size_t room = 0;
	ssize_t got = 1;

	while (got > 0) {
		if (content->size > limit) {
			errno = EFBIG;
			return -1;
		}
		if (content->size == room) {
			room = 2 * room + 4096 > limit ? limit + 1 : 2 * room + 4096;
			content->data = must(realloc(content->data, room + 1));
		}
		got = read(fd, content->data + content->size, room - content->size);
		content->size += got > 0 ? (size_t)got : 0;
		content->data[content->size] = '\0';
	}
	return got == 0 ? 0 : -1;
}

int write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)data + done, size - done);

		if (written < 0)
			return -1;
		done += (size_t)written;
	}
	return 0;
}

int write_bytes(int fd, const void *bytes)
{
	const ProtobufCBinaryData *content = bytes;

	return write_all(fd, content->data, content->len);
}

static int set_mode(int fd, enum save how)
{
	mode_t mask = umask(0);

	umask(mask);
	return fchmod(fd, how == SAVE_NEW_SECRET ? 0600 : 0666 & ~mask);
}

static int put_in_place(const char *draft, const char *path, enum save how)
{
	if (how == SAVE_REPLACE)
		return rename(draft, path);
	if (renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0)
		return 0;
	/* NFS and others lack that flag. */
	return errno == EINVAL && link(draft, path) == 0 ? unlink(draft) : -1;
}

/* Not every directory that can be written can be opened or synced, and the file is saved by now. */
static void sync_parent(const char *path)
{
	AUTO_FREE char *copy = must(strdup(path));
	AUTO_CLOSE int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0)
		fsync(fd);
}

int save_with(const char *path, writer write_content, const void *content, enum save how)
{
	AUTO_FREE char *draft = format("%s.XXXXXX", path);
	AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);

	if (fd < 0)
		return -1;
	if (set_mode(fd, how) < 0 || write_content(fd, content) < 0 || fsync(fd) < 0 ||
	    put_in_place(draft, path, how) < 0) {
		int error = errno;

		unlink(draft);
		errno = error;
		return -1;
	}
	sync_parent(path);
	return 0;
}

int save_file(const char *path, const void *data, size_t size, enum save how)
{
	return save_with(path, write_bytes, &(ProtobufCBinaryData){ size, (uint8_t *)data }, how);
}

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void sleep_ms(unsigned int duration)
{
	nanosleep(&(struct timespec){ duration / 1000, duration % 1000 * 1000000L }, NULL);
}

int in_child(int (*work)(const void *), const void *argument)
{
	int status;
	pid_t child;

	/* If our parent left SIGCHLD ignored, there would be no status to wait for. */
	signal(SIGCHLD, SIG_DFL);
	fflush(stdout);
	child = fork();
	if (child == 0)
		_exit(work(argument));
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return complain("cannot start a process: %m");
	return WIFEXITED(status) ? WEXITSTATUS(status) : KILLED_BY + WTERMSIG(status);
}
