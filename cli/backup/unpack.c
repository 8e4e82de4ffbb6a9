// SPDX-License-Identifier: Apache-2.0
/*
 * Most files have their folder's tags, so labels are given a tree at a time: first to the innermost
 * trees whose tags differ from their folder's, and last to the top. Each step labels only files
 * that still have the restore's tag, so all of it can be done again after a power cut.
 */
#include "cli/backup/unpack.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/backup/source.h"
#include "common/rows/syntax.h"

#define KEEP_ALL                                                                    \
	(ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME |      \
	 ARCHIVE_EXTRACT_ACL | ARCHIVE_EXTRACT_XATTR | ARCHIVE_EXTRACT_NO_AUTODIR | \
	 ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT |        \
	 ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS)
#define WALK_DESCRIPTORS 64

struct unpacker {
	const struct unpacking *job;
	/* NULL if the files are there already. */
	struct archive *disk;
	/* For each tree: its path and its tags, each with a NUL, and then the size of those. */
	FILE *trees;
	char *top_tags;
	/* That of the folder itself, which outlasts a failure, and so is written last. */
	struct archive_entry *top;
	bool top_written;
	bool inexact;
};

static int status_for(int error)
{
	return error > 0 && error < UNPACK_NO_LABEL ? error : EIO;
}

int folder_check_empty(int folder)
{
	DIR *names = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	int count = 0;

	if (!names)
		return status_for(errno);
	while (count <= 2 && readdir(names))
		count++;
	closedir(names);
	return count > 2 ? UNPACK_NOT_EMPTY : 0;
}

int unpack_check_empty(const void *unpacking)
{
	const struct unpacking *job = unpacking;

	return step_enter(job->session, job->floor) < 0 ? UNPACK_NO_LABEL
							: folder_check_empty(job->folder);
}

static int lacks_own_tag(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	AUTO_RESULT struct citadel_label *label = NULL;

	if (fd < 0 || citadel_label_fd(fd, &label) < 0)
		return -1;
	for (const char *const *tag = label->secrecy; *tag; tag++)
		if (policy_is_staging(*tag))
			return 0;
	return 1;
}

static int is_settled(const char *path, const struct stat *file, int type, struct FTW *where)
{
	char own[LABEL_XATTR_SIZE] = { 0 }, top[LABEL_XATTR_SIZE] = { 0 };

	(void)file;
	(void)type;
	(void)where;
	if ((lgetxattr(path, LABEL_XATTR, own, sizeof(own)) < 0 && errno != ENODATA) ||
	    getxattr(".", LABEL_XATTR, top, sizeof(top)) < 0)
		return -1;
	/* A row of `paths` may have added a tag to files that are only half written. */
	return memcmp(own, top, sizeof(top)) != 0 ? lacks_own_tag(path) : 0;
}

static int remove_below(const char *path, const struct stat *file, int type, struct FTW *where)
{
	(void)file;
	(void)type;
	return where->level ? remove(path) : 0;
}

static int empty_folder(void)
{
	return nftw(".", remove_below, WALK_DESCRIPTORS, FTW_PHYS | FTW_DEPTH);
}

/* Returns 0 or an exit status. */
static int note_result(struct unpacker *unpacker, la_ssize_t result)
{
	unpacker->inexact |= result == ARCHIVE_WARN;
	return result < ARCHIVE_WARN ? status_for(archive_errno(unpacker->disk)) : 0;
}

static int write_file(struct unpacker *unpacker, const struct items *items)
{
	const char *path = archive_entry_pathname(items->entry);
	int status, result = ARCHIVE_EOF;
	const void *bytes;
	la_int64_t offset;
	struct stat other;
	size_t size;

	if (strcmp(path, ".") == 0) {
		unpacker->top = must(archive_entry_clone(items->entry));
		return 0;
	}
	/* Where case is ignored, two files with different labels could become one. */
	if (lstat(path, &other) == 0)
		return EEXIST;
	status = note_result(unpacker, archive_write_header(unpacker->disk, items->entry));
	while (!status &&
	       (result = archive_read_data_block(items->tar, &bytes, &size, &offset)) == ARCHIVE_OK)
		if (archive_write_data_block(unpacker->disk, bytes, size, offset) != ARCHIVE_OK)
			status = status_for(archive_errno(unpacker->disk));
	if (!status && result != ARCHIVE_EOF)
		status = UNPACK_OTHER_ARCHIVE;
	return status ? status : note_result(unpacker, archive_write_finish_entry(unpacker->disk));
}

static void note_tree(struct unpacker *unpacker, const char *path, const char *tags)
{
	size_t size = strlen(path) + strlen(tags) + 2;

	if (strcmp(path, ".") == 0) {
		replace(&unpacker->top_tags, format("%s", tags));
		return;
	}
	fprintf(unpacker->trees, "%s%c%s%c", path, 0, tags, 0);
	fwrite(&size, sizeof(size), 1, unpacker->trees);
}

static int write_files(struct unpacker *unpacker)
{
	const struct unpacking *job = unpacker->job;
	__attribute__((cleanup(items_free))) struct items items = { .only = job->only };
	AUTO_FREE char *trouble = NULL;
	struct source source;
	int status = 0;

	if (source_open(&source, job->archive, &job->session->identities, NULL) < 0)
		return status_for(errno);
	close(job->archive);
	items.tar = source.tar;
	while (!status && items_next(&items)) {
		if (items.tags && items.differs)
			note_tree(unpacker, archive_entry_pathname(items.entry), items.tags);
		if (items.tags && unpacker->disk)
			status = write_file(unpacker, &items);
	}
	if (status)
		kill(source.age.pid, SIGKILL);
	trouble = source_close(&source);
	if (!status && (trouble || items.fault ||
			memcmp(source.digest, job->digest, sizeof(source.digest)) != 0))
		status = UNPACK_OTHER_ARCHIVE;
	if (!status && unpacker->top) {
		unpacker->top_written = true;
		status = note_result(unpacker, archive_write_header(unpacker->disk, unpacker->top));
	}
	/* Folders get their modes and times only now. */
	if (!status && unpacker->disk)
		status = note_result(unpacker, archive_write_close(unpacker->disk));
	if (!status && (fflush(unpacker->trees) != 0 || ferror(unpacker->trees) ||
			syncfs(fileno(unpacker->trees)) < 0))
		status = status_for(errno);
	return status;
}

static int settle_tree(const struct unpacker *unpacker, const char *record)
{
	AUTO_CLOSE int fd = open(record, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	/* A folder above it has its label, so this one has had its turn. */
	if (fd < 0)
		return errno == EACCES && !unpacker->disk ? 0 : -1;
	return step_settle(unpacker->job->session, fd, record + strlen(record) + 1, REACH_BOTH);
}

static int settle(const struct unpacker *unpacker)
{
	const struct unpacking *job = unpacker->job;
	const char *top_tags = unpacker->top_tags ? unpacker->top_tags : NO_TAGS;
	int trees = fileno(unpacker->trees);
	size_t size = 0;

	for (off_t end = ftello(unpacker->trees); end; end -= (off_t)size) {
		AUTO_FREE char *record = NULL;

		end -= (off_t)sizeof(size);
		if (pread(trees, &size, sizeof(size), end) != sizeof(size))
			return -1;
		record = must(malloc(size));
		if (pread(trees, record, size, end - (off_t)size) != (ssize_t)size ||
		    settle_tree(unpacker, record) < 0)
			return -1;
	}
	if (step_settle(job->session, job->folder, top_tags, REACH_BELOW) < 0)
		return -1;
	return step_settle(job->session, job->folder, top_tags, REACH_ITSELF);
}

/* Labelling starts only when all is on the disk, so one file with its label shows that it is. */
static int prepare(struct unpacker *unpacker)
{
	int settled = nftw(".", is_settled, WALK_DESCRIPTORS, FTW_PHYS);

	unpacker->trees = fdopen(open(".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600), "w");
	if (settled)
		return settled > 0 && unpacker->trees ? 0 : EIO;
	unpacker->disk = must(archive_write_disk_new());
	archive_write_disk_set_options(unpacker->disk, KEEP_ALL);
	if (!unpacker->trees || empty_folder() != 0)
		return status_for(errno);
	/* The files would inherit it, and be open to more users than they were. */
	removexattr(".", "system.posix_acl_default");
	return 0;
}

int unpack(const void *unpacking)
{
	struct unpacker unpacker = { .job = unpacking };
	const struct unpacking *job = unpacker.job;
	int status;

	/* The parent and age end, and this process then clears up. */
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	if (step_enter(job->session, job->floor) < 0 || fchdir(job->folder) < 0)
		return UNPACK_UNFINISHED;
	status = job->again ? 0 : folder_check_empty(job->folder);
	if (!status) {
		status = prepare(&unpacker);
		if (!status)
			status = write_files(&unpacker);
		if (status && (!unpacker.disk || empty_folder() != 0 || unpacker.top_written))
			return UNPACK_UNFINISHED;
	}
	if (status)
		return step_settle(job->session, job->folder, NO_TAGS, REACH_ITSELF) < 0
			       ? UNPACK_UNFINISHED
			       : status;
	if (settle(&unpacker) < 0)
		return UNPACK_UNFINISHED;
	return unpacker.inexact ? UNPACK_INEXACT : 0;
}
