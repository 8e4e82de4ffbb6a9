// SPDX-License-Identifier: Apache-2.0
/*
 * Linked into the monitor to go wrong at its FAULT_AT'th write, sync or truncation. The
 * deciding thread's are counted or, if FAULT_IN_LOG is set, the log's. FAULT is:
 *
 *   kill   die before it
 *   tear   die with half of a write done and the other half garbled
 *   fail   do half of a write, and report a full disk
 *   stuck  as fail, and so does every later one
 *
 * These two need no FAULT_AT, and last while the file that FAULT_WHILE names exists, if it is set:
 *
 *   hang   wait
 *   broken fail every one
 *
 * With FAULT=full, no file can have more of the disk than it holds, and what it gives up is gone.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

__typeof__(pwrite) __real_pwrite, __wrap_pwrite;
__typeof__(fsync) __real_fsync, __wrap_fsync;
__typeof__(ftruncate) __real_ftruncate, __wrap_ftruncate;
__typeof__(fallocate) __real_fallocate, __wrap_fallocate;

static bool fault_is(const char *name)
{
	const char *fault = getenv("FAULT");

	return fault && strcmp(fault, name) == 0;
}

static bool lasts(void)
{
	const char *file = getenv("FAULT_WHILE");

	return !file || access(file, F_OK) == 0;
}

static bool needs_space(int fd, off_t end)
{
	struct stat file;

	if (!fault_is("full") || !lasts() || fstat(fd, &file) != 0 || end <= file.st_size ||
	    end <= file.st_blocks * 512 - 4096)
		return false;
	errno = ENOSPC;
	return true;
}

static bool is_due(void)
{
	const char *setting = getenv("FAULT_AT");
	long due = setting ? strtol(setting, NULL, 10) : 0;
	static long count;

	if ((syscall(SYS_gettid) != getpid()) != (getenv("FAULT_IN_LOG") != NULL))
		return false;
	count++;
	while (fault_is("hang") && lasts())
		usleep(10000);
	if (fault_is("broken"))
		return lasts();
	return count == due || (count > due && fault_is("stuck"));
}

static int strike(void)
{
	fputs("fault injected\n", stderr);
	if (fault_is("kill") || fault_is("tear"))
		raise(SIGKILL);
	errno = ENOSPC;
	return -1;
}

/* Of the pieces in which a file is padded, only the last is counted: the others fail alike. */
static bool is_padding(const char *bytes, size_t size)
{
	return size == 256 << 10 && !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

ssize_t __wrap_pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
	size_t half = size / 2;

	if (needs_space(fd, offset + (off_t)size))
		return -1;
	/* Losing the answer in the mailbox is the same as dying after it. */
	if (memmem(bytes, size < 40 ? size : 40, "CITADELM", 8) || is_padding(bytes, size) ||
	    !is_due())
		return __real_pwrite(fd, bytes, size, offset);
	if (!fault_is("kill") && !fault_is("broken") && __real_pwrite(fd, bytes, half, offset) < 0)
		abort();
	if (fault_is("tear") && __real_pwrite(fd, bytes, size - half, offset + (off_t)half) < 0)
		abort();
	return strike();
}

int __wrap_fallocate(int fd, int mode, off_t offset, off_t size)
{
	return needs_space(fd, offset + size - 4096) ? -1
						     : __real_fallocate(fd, mode, offset, size);
}

int __wrap_fsync(int fd)
{
	return is_due() ? strike() : __real_fsync(fd);
}

int __wrap_ftruncate(int fd, off_t size)
{
	return is_due() ? strike() : __real_ftruncate(fd, size);
}
