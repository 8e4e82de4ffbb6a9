// SPDX-License-Identifier: Apache-2.0
#include "cli/review/freeze.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/files/reach.h"
#include "cli/review/contents.h"
#include "cli/review/walk.h"
#include "cli/util/file.h"

#define CHUNK (128 << 10)

/* What `submit` was given. */
struct request {
	char *const *paths;
	int copy;
};

/* A file to be frozen: the operand itself if `below` is empty. */
struct source {
	char *name;
	const char *operand;
	char *below;
};

struct freezer {
	int copy;
	struct source *sources;
	size_t count;
};

static void freezer_free(struct freezer *freezer)
{
	for (size_t i = 0; i < freezer->count; i++) {
		free(freezer->sources[i].name);
		free(freezer->sources[i].below);
	}
	free(freezer->sources);
}

/* The copy comes first, since a process may not relabel what is less secret than itself. */
static bool raise_both(int copy, const struct list *tags, struct failure *failure)
{
	struct citadel_change change = { .size = sizeof(change), .secrecy = tags->items };
	AUTO_FREE char *cause = NULL;

	if (!tags->count || citadel_change_fd(copy, &change, 0, NULL) == 0)
		return take_tags(tags, failure);
	cause = format("%s", citadel_reason());
	/* Most often a grant is missing, and this names it. */
	return take_tags(tags, failure) &&
	       fail_with(failure, TROUBLE_WRITE, "cannot label the frozen copy: %s", cause);
}

static bool admit(void *freezer, const struct list *tags, struct failure *failure)
{
	return raise_both(((const struct freezer *)freezer)->copy, tags, failure);
}

static bool admit_file(const struct freezer *freezer, int fd, struct failure *failure)
{
	AUTO_LIST struct list tags = { 0 };

	return find_lacking_tags(fd, &tags, failure) && raise_both(freezer->copy, &tags, failure);
}

static bool clear_way(int copy, const char *path, struct failure *failure)
{
	for (;;) {
		AUTO_LIST struct list tags = { 0 };

		if (!find_tags_in_way(path, &tags))
			return true;
		if (!raise_both(copy, &tags, failure))
			return false;
	}
}

static void add_source(struct freezer *freezer, const char *operand, const char *below)
{
	AUTO_FREE char *top = last_name(operand);

	freezer->sources = grow(freezer->sources, freezer->count, sizeof(*freezer->sources));
	freezer->sources[freezer->count++] =
		(struct source){ join_path(top, below), operand, format("%s", below) };
}

static bool gather(struct freezer *freezer, const char *path, struct failure *failure)
{
	AUTO_LIST struct list names = { 0 };
	AUTO_CLOSE int fd = -1;
	struct stat file;

	if (!clear_way(freezer->copy, path, failure))
		return false;
	fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &file) < 0)
		return fail_with(failure, TROUBLE_READ, "cannot read %s: %m", path);
	if (!check_type(file.st_mode, path, failure))
		return false;
	if (S_ISREG(file.st_mode)) {
		add_source(freezer, path, "");
		return admit_file(freezer, fd, failure);
	}
	if (!walk_tree(&(struct walk){ fd, path, MAX_SUBMITTED_FILES, admit, freezer }, &names,
		       failure))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		AUTO_CLOSE int inner = open_below(fd, names.items[i], O_PATH);

		if (inner < 0)
			return fail_with(failure, TROUBLE_READ, "cannot read %s/%s: %m", path,
					 names.items[i]);
		if (!admit_file(freezer, inner, failure))
			return false;
		add_source(freezer, path, names.items[i]);
	}
	return true;
}

/* It may have become a FIFO since it was listed. */
static int open_source(const struct source *source)
{
	int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY;
	AUTO_CLOSE int top = -1;

	if (!*source->below)
		return open(source->operand, flags | O_NOFOLLOW | O_CLOEXEC);
	top = open(source->operand, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	return top < 0 ? -1 : open_below(top, source->below, flags);
}

static bool cannot_write(struct failure *failure)
{
	return fail_with(failure, TROUBLE_WRITE, "cannot write the frozen copy: %m");
}

/* Appends the file to `target`, and fills in its size and digest. */
static bool append(const struct source *source, int target, uint64_t room, struct item *item,
		   struct failure *failure)
{
	AUTO_FREE char *path = join_path(source->operand, source->below);
	AUTO_FREE uint8_t *chunk = must(malloc(CHUNK));
	AUTO_CLOSE int fd = open_source(source);
	crypto_hash_sha256_state hash;
	struct stat file;
	ssize_t got;

	if (fd < 0 || fstat(fd, &file) < 0)
		return fail_with(failure, TROUBLE_READ, "cannot read %s: %m", path);
	if (!check_type(file.st_mode, path, failure))
		return false;
	crypto_hash_sha256_init(&hash);
	while ((got = read(fd, chunk, CHUNK)) > 0) {
		item->size += (uint64_t)got;
		if (item->size > room || (uint64_t)file.st_size > room)
			return fail_with(
				failure, TROUBLE_CONTENTS,
				"a submission can have at most %d MiB, and %s does not fit",
				(int)(MAX_SUBMITTED_BYTES >> 20), path);
		crypto_hash_sha256_update(&hash, chunk, (size_t)got);
		if (write_all(target, chunk, (size_t)got) < 0)
			return cannot_write(failure);
	}
	crypto_hash_sha256_final(&hash, item->sha256);
	return got == 0 || fail_with(failure, TROUBLE_READ, "cannot read %s: %m", path);
}

/* The list has the files' digests, so it is written last. */
static bool write_copy(const struct freezer *freezer, struct contents *contents,
		       struct failure *failure)
{
	SCOPED_ARENA arena = { .budget = 2 * CONTENTS_BUDGET };
	ProtobufCBinaryData head = contents_head(contents, &arena);
	AUTO_CLOSE int target = reopen(freezer->copy, O_WRONLY);
	uint64_t room = MAX_SUBMITTED_BYTES;

	must(head.data);
	if (target < 0 || lseek(target, (off_t)head.len, SEEK_SET) < 0)
		return cannot_write(failure);
	for (size_t i = 0; i < contents->count; i++) {
		if (!append(&freezer->sources[i], target, room, &contents->items[i], failure))
			return false;
		room -= contents->items[i].size;
	}
	head = contents_head(contents, &arena);
	return (lseek(target, 0, SEEK_SET) == 0 &&
		write_all(target, must(head.data), head.len) == 0 && fsync(target) == 0) ||
	       cannot_write(failure);
}

static int compare_sources(const void *one, const void *other)
{
	return compare_names(((const struct source *)one)->name,
			     ((const struct source *)other)->name);
}

static bool freeze_apart(const void *context, struct failure *failure)
{
	const struct request *request = context;
	__attribute__((cleanup(freezer_free))) struct freezer freezer = { .copy = request->copy };
	AUTO_FREE struct item *items = NULL;
	struct contents contents;
	struct problem problem;

	for (char *const *path = request->paths; *path; path++)
		if (!gather(&freezer, *path, failure))
			return false;
	if (freezer.count)
		qsort(freezer.sources, freezer.count, sizeof(*freezer.sources), compare_sources);
	items = must(calloc(freezer.count + 1, sizeof(*items)));
	for (size_t i = 0; i < freezer.count; i++)
		items[i].name = freezer.sources[i].name;
	contents = (struct contents){ freezer.count, items };
	if (!contents_check(&contents, &problem))
		return fail_with(failure, TROUBLE_CONTENTS, "%s", problem.cause);
	return write_copy(&freezer, &contents, failure);
}

int freeze(char *const *paths, int copy)
{
	return work_apart(freeze_apart, &(struct request){ paths, copy }) ? -1 : 0;
}
