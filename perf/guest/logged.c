// SPDX-License-Identifier: Apache-2.0
/*
 * usage: logged COMMAND...
 *
 * Has seccomp write an audit record for each system call of the command, for "tally" to count.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "perf/guest/bench.h"

int main(int argc, char **argv)
{
	struct sock_filter log_all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_LOG);
	struct sock_fprog program = { .len = 1, .filter = &log_all };

	if (argc < 2)
		errx(2, "usage: logged COMMAND...");
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
	execvp(argv[1], argv + 1);
	err(127, "%s", argv[1]);
}
