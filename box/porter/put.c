// SPDX-License-Identifier: Apache-2.0
/*
 * Bringing files in. A job may be rearranging the tree meanwhile, so no link is followed. Whatever
 * it does, the kernel keeps this process from writing to anything less secret than its own label.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include "box/porter/porter.h"

struct put {
	struct entry wanted;
	int folder;
	const char *name;
	/* Its mode is 0 if there is nothing. */
	struct stat found;
};

static int errno_of(long result)
{
	return result < 0 ? errno : 0;
}

/* Reads the content even if it cannot be written. Returns an errno: EAGAIN if it is torn. */
static int receive(uint64_t size, int fd, int error)
{
	static char chunk[CHUNK_SIZE];
	char whole;

	while (size) {
		size_t length = MIN(size, sizeof(chunk));

		content_read(chunk, length);
		size -= length;
		for (size_t done = 0; !error && done < length;) {
			ssize_t count = write(fd, chunk + done, length - done);

			error = errno_of(count);
			done += (size_t)count;
		}
	}
	content_read(&whole, 1);
	return error || whole ? error : EAGAIN;
}

static int look(struct put *put)
{
	if (fstatat(put->folder, put->name, &put->found, AT_SYMLINK_NOFOLLOW) == 0)
		return 0;
	put->found = (struct stat){ 0 };
	return errno == ENOENT ? 0 : errno;
}

/* Is the box's own version the one that the host knows? */
static int check(struct put *put)
{
	const struct stat *found = &put->found;
	int error = look(put);

	if (error || (!found->st_mode && !put->wanted.mode))
		return error;
	if (S_ISDIR(found->st_mode))
		return !put->wanted.mode || S_ISDIR(put->wanted.mode) ? 0 : ESTALE;
	if (!put->wanted.ctime)
		return !found->st_mode || (S_ISREG(found->st_mode) && !found->st_size &&
					   entry_of(found).ctime && put->wanted.mode)
			       ? 0
			       : ESTALE;
	return entry_of(found).ctime == put->wanted.ctime ? 0 : ESTALE;
}

static int set_time(int fd, int64_t time)
{
	int64_t rest = (time % NANOSECONDS + NANOSECONDS) % NANOSECONDS;
	const struct timespec times[] = { { 0, UTIME_OMIT },
					  { (time - rest) / NANOSECONDS, rest } };

	return errno_of(futimens(fd, times));
}

/* A name that no job can have taken beforehand. */
static void invent_name(char name[NAME_MAX], const char *start)
{
	uint64_t number;

	must(getrandom(&number, sizeof(number), GRND_INSECURE), "make up a name");
	snprintf(name, NAME_MAX, "%s-%016" PRIx64, start, number);
}

/* The copy may have taken long, so the old file is looked at once more. */
static int give_name(struct put *put, int fd)
{
	char incoming[NAME_MAX];
	int error;

	if (!put->found.st_mode)
		return errno_of(linkat(fd, "", put->folder, put->name, AT_EMPTY_PATH));
	invent_name(incoming, ".citadel");
	error = check(put) ?: errno_of(linkat(fd, "", put->folder, incoming, AT_EMPTY_PATH));
	if (!error && (error = errno_of(renameat(put->folder, incoming, put->folder, put->name))))
		unlinkat(put->folder, incoming, 0);
	return error;
}

/* Unless it is written in place, a file gets its name only once it is whole. */
static int put_file(struct put *put, int error)
{
	bool in_place = put->wanted.status == PUT_IN_PLACE;
	mode_t mode = put->wanted.mode & 0777;
	int fd = -1;

	if (!error) {
		fd = in_place ? openat(put->folder, put->name,
				       O_WRONLY | O_TRUNC | O_NOFOLLOW | O_NONBLOCK)
			      : openat(put->folder, ".", O_WRONLY | O_TMPFILE, mode);
		error = errno_of(fd);
	}
	error = receive(put->wanted.size, fd, error) ?: set_time(fd, put->wanted.mtime);
	if (!error)
		error = in_place ? errno_of(fchmod(fd, mode)) : give_name(put, fd);
	else if (in_place && fd >= 0)
		must(ftruncate(fd, 0), "empty a file that is not whole");
	if (fd < 0)
		return error;
	fstat(fd, &put->found);
	close(fd);
	return error;
}

static int put_folder(const struct put *put)
{
	mode_t mode = put->wanted.mode & 0777;
	int fd, error;

	if (!S_ISDIR(put->found.st_mode))
		return errno_of(mkdirat(put->folder, put->name, mode));
	fd = openat(put->folder, put->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	error = errno_of(fd) ?: errno_of(fchmod(fd, mode));
	if (fd >= 0)
		close(fd);
	return error;
}

static int clear(const struct put *put)
{
	bool is_folder = S_ISDIR(put->found.st_mode);

	if (!put->found.st_mode || (is_folder && put->wanted.mode))
		return 0;
	return errno_of(unlinkat(put->folder, put->name, is_folder ? AT_REMOVEDIR : 0));
}

static int put_other(struct put *put, int error)
{
	char target[PATH_MAX] = "";

	content_read(target, MIN(put->wanted.size, sizeof(target) - 1));
	error = error ?: clear(put);
	if (!error && S_ISDIR(put->wanted.mode))
		error = put_folder(put);
	else if (!error && S_ISLNK(put->wanted.mode))
		error = errno_of(symlinkat(target, put->folder, put->name));
	return error ?: look(put);
}

static int ensure(struct put *put)
{
	mode_t mode = put->wanted.mode;
	char aside[NAME_MAX];
	int error = look(put);

	if (error || (put->found.st_mode & S_IFMT) == (mode & S_IFMT))
		return error;
	/* A job has put something else there, and must not keep the policy from being changed. */
	invent_name(aside, "in-the-way");
	if (put->found.st_mode &&
	    renameat2(put->folder, put->name, put->folder, aside, RENAME_NOREPLACE) < 0)
		return errno;
	return errno_of(S_ISDIR(mode) ? mkdirat(put->folder, put->name, mode & 0777)
				      : mknodat(put->folder, put->name, mode, 0));
}

static int put_entry(struct put *put)
{
	int error = errno_of(put->folder);

	if (put->wanted.status == PUT_ENSURE)
		return error ?: ensure(put);
	error = error ?: check(put);
	return S_ISREG(put->wanted.mode) ? put_file(put, error) : put_other(put, error);
}

void put_entries(void)
{
	char path[PATH_MAX];
	struct entry answer = { 0 };
	struct put put;

	umask(0);
	while (answer.status != ENOSPC && entry_read(&put.wanted, path)) {
		int error;

		put.found = (struct stat){ 0 };
		put.folder = folder_of(path, &put.name);
		error = put_entry(&put);
		answer = entry_of(&put.found);
		answer.status = error;
		entry_write(answer, "");
	}
	/* The host takes the answers as a record of what is on the disk. */
	must(syncfs(must(open("/", O_RDONLY), "open the disk")), "write to the disk");
}
