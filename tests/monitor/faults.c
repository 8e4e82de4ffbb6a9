// SPDX-License-Identifier: Apache-2.0
/*
 * Linked into the monitor to go wrong at its FAULT_AT'th write, sync or truncation. FAULT is:
 *
 *   kill   die before it
 *   tear   die with half of a write done and the other half garbled
 *   fail   do half of a write, and report a full disk
 *   stuck  as fail, and so does every later one
 */
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__typeof__(pwrite) __real_pwrite, __wrap_pwrite;
__typeof__(fsync) __real_fsync, __wrap_fsync;
__typeof__(ftruncate) __real_ftruncate, __wrap_ftruncate;

static bool fault_is(const char *name)
{
	const char *fault = getenv("FAULT");

	return fault && strcmp(fault, name) == 0;
}

static bool is_due(void)
{
	const char *setting = getenv("FAULT_AT");
	long due = setting ? strtol(setting, NULL, 10) : 0;
	static long count;

	count++;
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

ssize_t __wrap_pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
	size_t half = size / 2;

	if (!is_due())
		return __real_pwrite(fd, bytes, size, offset);
	if (!fault_is("kill") && __real_pwrite(fd, bytes, half, offset) < 0)
		abort();
	if (fault_is("tear") && __real_pwrite(fd, bytes, size - half, offset + (off_t)half) < 0)
		abort();
	return strike();
}

int __wrap_fsync(int fd)
{
	return is_due() ? strike() : __real_fsync(fd);
}

int __wrap_ftruncate(int fd, off_t size)
{
	return is_due() ? strike() : __real_ftruncate(fd, size);
}
