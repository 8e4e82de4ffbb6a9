// SPDX-License-Identifier: Apache-2.0
#include "cli/host/probe.h"

#include <citadel/citadel.h>
#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

bool can_probe(int fd)
{
	socklen_t size = sizeof(int);
	struct stat file;
	int type;

	if (fstat(fd, &file) < 0)
		return false;
	/* Any other kind of socket would deliver an empty message. */
	if (S_ISSOCK(file.st_mode))
		return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
		       type == SOCK_STREAM;
	return S_ISREG(file.st_mode) || S_ISFIFO(file.st_mode) || isatty(fd);
}

bool write_is_refused(int fd)
{
	const struct citadel_flow flow = { .kind = CITADEL_FLOW_FD,
					   .operations = CITADEL_WRITE,
					   .fd = fd };
	enum citadel_verdict verdict;

	/* The log would show even an empty write as data that went there. */
	if (citadel_reserve(&flow, 1, &verdict) == 0 && verdict == CITADEL_ALLOWED)
		return false;
	/* Only a write leaves a refusal, which tells what is missing. */
	prctl(PR_SET_NAME, PROBE_NAME);
	return write(fd, "", 0) < 0 && errno == EACCES;
}
