// SPDX-License-Identifier: Apache-2.0
/*
 * Letting files out. The kernel copies each and has the monitor log its digest, and that copy is
 * what the host gets.
 */
#include <citadel/citadel.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "box/porter/porter.h"

/* Smaller copies are made in memory, so that files can be got out of a box whose disk is full. */
#define MAX_COPY_IN_MEMORY (64 << 20)

struct publication {
	int fd, error;
	off_t size;
	char name[NAME_MAX + 1];
	unsigned char sha256[CITADEL_KEY_SIZE];
};

/* The kernel publishes no file from an overlay, so this looks in its layers. */
static int find(const char *layer, const char *path)
{
	char upper[PATH_MAX];
	int top, fd;

	if (!layer)
		return open_plainly(AT_FDCWD, path);
	snprintf(upper, sizeof(upper), "%s/upper", layer);
	top = must(open_plainly(AT_FDCWD, upper), "open the layer");
	fd = open_plainly(top, path + 1);
	close(top);
	return fd >= 0 ? fd : open_plainly(AT_FDCWD, path);
}

static void refuse(int error, const char *reason)
{
	entry_write((struct entry){ .status = error, .size = strlen(reason) }, "");
	content_write(reason, strlen(reason));
}

static void publish(const struct publication *file)
{
	const char *spool = file->size <= MAX_COPY_IN_MEMORY ? "/run/spool" : PRIVATE "/spool";
	int copy;

	if (file->fd < 0) {
		refuse(file->error, strerror(file->error));
		return;
	}
	must(chdir(spool), "enter the spool");
	unlink(file->name);
	if (citadel_publish(file->fd, AT_FDCWD, file->name, file->sha256, NULL) < 0) {
		refuse(errno, citadel_reason());
		return;
	}
	copy = must(open(file->name, O_RDONLY), "open a copy");
	unlink(file->name);
	send_file(copy);
}

void publish_entries(const struct orders *orders)
{
	static struct publication files[MAX_PUBLICATIONS];
	const struct citadel_change drop = { .size = sizeof(drop), .remove = orders->tags };
	char path[PATH_MAX];
	struct entry wanted;
	size_t count = 0;

	/* Finding a file takes its folders' tags, and publishing it takes having none. */
	for (; count < MAX_PUBLICATIONS && entry_read(&wanted, path); count++) {
		struct publication *file = &files[count];
		struct stat found = { 0 };

		content_read(file->sha256, sizeof(file->sha256));
		snprintf(file->name, sizeof(file->name), "%.*s", NAME_MAX, strrchr(path, '/') + 1);
		file->fd = find(orders->layer, path);
		file->error = errno;
		if (file->fd >= 0)
			fstat(file->fd, &found);
		file->size = found.st_size;
	}
	if (citadel_change_self(&drop, 0, NULL) < 0)
		errx(ISOLATE_FAILED, "%s", citadel_reason());
	for (size_t i = 0; i < count; i++)
		publish(&files[i]);
}
