// SPDX-License-Identifier: Apache-2.0
/*
 * Linked into the monitor to go wrong at its FAULT_AT'th write, sync or truncation. The
 * deciding thread's are counted or, if FAULT_IN_LOG is set, the log's. FAULT is:
 *
 *   kill   die before it
 *   tear   die with half of a write done and the other half garbled
 *   fail   do half of a write, and report a full disk
 *   stuck  as fail, and so does every later one
 *   hang   wait until the file that FAULT_UNTIL names exists
 */
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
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

	if ((syscall(SYS_gettid) != getpid()) != (getenv("FAULT_IN_LOG") != NULL))
		return false;
	count++;
	if (fault_is("hang")) {
		const char *until = getenv("FAULT_UNTIL");

		while (count == due && until && access(until, F_OK) != 0)
			usleep(10000);
		return false;
	}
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

	/* Losing the answer to mail is the same as dying after it. */
	if (memmem(bytes, size < 40 ? size : 40, "CITADELM", 8) || !is_due())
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
