// SPDX-License-Identifier: Apache-2.0
/* The reason for each thread's latest failure. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "client-lib/internal.h"

/* Room for a path and a sentence about it. Anything longer is cut. */
static __thread char last_reason[5120];
static __thread unsigned int last_line;

const char *citadel_reason(void)
{
	return last_reason;
}

unsigned int citadel_reason_line(void)
{
	return last_line;
}

int fail(int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(last_reason, sizeof(last_reason), format, arguments);
	va_end(arguments);
	last_line = 0;
	errno = error;
	return -1;
}

int fail_at_line(int error, unsigned int line, const char *reason)
{
	fail(error, "%s", reason);
	last_line = line;
	return -1;
}

int fail_memory(void)
{
	return fail(ENOMEM, "out of memory");
}

int fail_reply(void)
{
	return fail(EPROTO, "the reply from the kernel or the monitor is malformed");
}

int check_flags(unsigned int flags, unsigned int known)
{
	if (flags & ~known)
		return fail(EINVAL, "this call does not take the flags %#x", flags & ~known);
	return 0;
}

int check_fd(int fd)
{
	if (fcntl(fd, F_GETFD) < 0)
		return fail(EBADF, "descriptor %d is not open", fd);
	return 0;
}
