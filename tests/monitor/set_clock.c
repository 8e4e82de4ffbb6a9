// SPDX-License-Identifier: Apache-2.0
/*
 * Linked into the monitor, so that its clock stands at the second in the file that CLOCK_FILE
 * names, and it has room for few enough used tokens that a test can fill it, unless ROOMY is set.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/rows/limits.h"

static const int usual_room = POLICY_MAX_SPENT_TOKENS;

#undef POLICY_MAX_SPENT_TOKENS
#define POLICY_MAX_SPENT_TOKENS (getenv("ROOMY") ? usual_room : 8)
#include "common/policy/tokens.c" // NOLINT(bugprone-suspicious-include)

__typeof__(clock_gettime) __real_clock_gettime, __wrap_clock_gettime;

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	const char *path = getenv("CLOCK_FILE");
	char text[32] = "";
	int fd;

	if (clock != CLOCK_REALTIME || !path)
		return __real_clock_gettime(clock, now);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		abort();
	*now = (struct timespec){ .tv_sec = strtol(text, NULL, 10) };
	return close(fd);
}
