// SPDX-License-Identifier: Apache-2.0
#include "cli/review/beside.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/review/walk.h"

#define CHUNK (128 << 10)

static enum finding check_file(int folder, const char *name, const struct item *item)
{
	AUTO_CLOSE int fd = -1;
	AUTO_FREE uint8_t *chunk = must(malloc(CHUNK));
	uint8_t digest[sizeof(item->sha256)];
	crypto_hash_sha256_state hash;
	struct stat file;
	ssize_t got;

	if (!is_plain_path(name))
		return FINDING_MISSING;
	if (fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT || errno == ENOTDIR ? FINDING_MISSING : FINDING_UNREADABLE;
	if (!S_ISREG(file.st_mode))
		return FINDING_DIFFERS;
	fd = open_below(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return FINDING_UNREADABLE;
	crypto_hash_sha256_init(&hash);
	while ((got = read(fd, chunk, CHUNK)) > 0)
		crypto_hash_sha256_update(&hash, chunk, (size_t)got);
	crypto_hash_sha256_final(&hash, digest);
	if (got < 0)
		return FINDING_UNREADABLE;
	return memcmp(digest, item->sha256, sizeof(digest)) == 0 ? FINDING_MATCHES
								 : FINDING_DIFFERS;
}

/* The length of the longest start that all the names share. */
static size_t shared_length(const struct contents *files)
{
	const char *first = files->items[0].name;
	size_t length = strlen(first);

	for (size_t i = 1; i < files->count; i++)
		while (strncmp(first, files->items[i].name, length) != 0)
			length--;
	return length;
}

static size_t count_present(int folder, const struct contents *files, size_t skipped)
{
	size_t count = 0;
	struct stat file;

	for (size_t i = 0; i < files->count; i++) {
		const char *name = files->items[i].name + skipped;

		count += is_plain_path(name) &&
			 fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) == 0;
	}
	return count;
}

/*
 * A plain publication's names are as the publisher wrote them, such as /srv/outbox/tables/a.csv.
 * This finds how much of their start to skip, so that most of them lead to something from `folder`.
 */
static size_t best_skip(int folder, const struct contents *files)
{
	size_t shared = shared_length(files), best = 0, most = 0;

	for (size_t skipped = 0; skipped <= shared; skipped++) {
		size_t count = !skipped || files->items[0].name[skipped - 1] == '/'
				       ? count_present(folder, files, skipped)
				       : 0;

		if (count > most) {
			most = count;
			best = skipped;
		}
	}
	return best;
}

static void list_others_in(int top, const char *name, const struct list *known, struct list *others)
{
	int fd = open_below(top, *name ? name : ".", O_RDONLY | O_DIRECTORY);
	DIR *folder = fd < 0 ? NULL : must(fdopendir(fd));

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		AUTO_FREE char *path = join_path(name, entry->d_name);

		if (is_plain_path(entry->d_name) && !list_search(known, path))
			list_add(others, path);
	}
	if (folder)
		closedir(folder);
}

static void list_others(int top, const char *receipt, const struct contents *files,
			struct list *others)
{
	AUTO_FREE char *own_name = last_name(receipt);
	AUTO_LIST struct list folders = { 0 };
	AUTO_LIST struct list known = { 0 };

	list_add(&folders, "");
	list_add(&known, own_name);
	for (size_t i = 0; i < files->count; i++) {
		const char *name = files->items[i].name;

		list_add(&known, name);
		for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/'))
			if (!i || strncmp(name, files->items[i - 1].name,
					  (size_t)(slash - name) + 1) != 0)
				list_addf(&folders, "%.*s", (int)(slash - name), name);
	}
	list_add_all(&known, folders.items);
	list_sort(&known);
	for (size_t i = 0; i < folders.count; i++)
		list_others_in(top, folders.items[i], &known, others);
	list_sort(others);
}

enum finding *check_beside(const char *path, const struct receipts *receipts, struct list *others)
{
	const struct contents *files = &receipts->files;
	enum finding *findings = must(calloc(files->count, sizeof(*findings)));
	bool submitted = receipts->signed_parts[0]->submission.len;
	AUTO_FREE char *copy = format("%s", path);
	AUTO_CLOSE int folder = open(dirname(copy), O_PATH | O_DIRECTORY | O_CLOEXEC);
	size_t skipped = submitted ? 0 : best_skip(folder, files);

	if (!count_present(folder, files, skipped))
		return findings;
	for (size_t i = 0; i < files->count; i++)
		findings[i] = check_file(folder, files->items[i].name + skipped, &files->items[i]);
	if (submitted)
		list_others(folder, path, files, others);
	return findings;
}
