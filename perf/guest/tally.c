// SPDX-License-Identifier: Apache-2.0
/*
 * usage: tally PID [COMMAND...]
 *
 * Runs the command, if any, then prints as JSON its processor time, that of process PID, the
 * kernel's questions, and the system calls made under "logged".
 *
 * It limits the audit log to a record a second. The kernel then counts the others as lost and wakes
 * nobody for them, so counting changes no task's turn on the processor.
 */
#include <citadel/citadel.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/audit.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "perf/guest/bench.h"

struct message {
	struct nlmsghdr header;
	union {
		struct audit_status status;
		struct nlmsgerr error;
	};
};

static struct message ask_audit(int type, int flags, struct audit_status status)
{
	struct message message = { { sizeof(message), type, NLM_F_REQUEST | flags, 0, 0 },
				   .status = status };
	int fd = MUST(socket(AF_NETLINK, SOCK_RAW, NETLINK_AUDIT));

	MUST(send(fd, &message, sizeof(message), 0));
	MUST(recv(fd, &message, sizeof(message), 0));
	close(fd);
	if (message.header.nlmsg_type == NLMSG_ERROR && message.error.error) {
		errno = -message.error.error;
		err(1, "the audit subsystem");
	}
	return message;
}

static uint32_t logged_calls(void)
{
	const struct audit_status limits = {
		.mask = AUDIT_STATUS_FAILURE | AUDIT_STATUS_RATE_LIMIT,
		.failure = AUDIT_FAIL_SILENT,
		.rate_limit = 1,
	};
	struct audit_status now = ask_audit(AUDIT_GET, 0, limits).status;

	if (now.rate_limit != limits.rate_limit)
		ask_audit(AUDIT_SET, NLM_F_ACK, limits);
	return now.lost;
}

static uint64_t run(char **command)
{
	pid_t child = MUST(fork());
	struct rusage usage;
	int status;

	if (!child) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	MUST(wait4(child, &status, 0, &usage));
	if (status)
		errx(1, "%s failed", command[0]);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * UINT64_C(1000000000) +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * UINT64_C(1000);
}

static uint64_t processor_time(pid_t pid)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock))
		errx(1, "there is no process %d", pid);
	MUST(clock_gettime(clock, &time));
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

int main(int argc, char **argv)
{
	struct citadel_kernel_status *status;
	uint64_t command_time;

	if (argc < 2)
		errx(2, "usage: tally PID [COMMAND...]");
	command_time = argc > 2 ? run(argv + 2) : 0;
	/* First, so that on a kernel without Citadel, such as the host's, no setting is changed. */
	if (citadel_kernel_status(&status) < 0)
		errx(1, "%s", citadel_reason());
	printf("{\"nanoseconds\": %" PRIu64 ", \"questions\": %" PRIu64 ", \"calls\": %" PRIu32
	       "}\n",
	       command_time + processor_time(number(argv[1])), status->questions, logged_calls());
	citadel_free(status);
	return 0;
}
