// SPDX-License-Identifier: Apache-2.0
/*
 * usage: callers CALLERS MISSES FIRST
 *
 * Prints "ready" and waits for a byte of input. Then so many labelled processes each miss so many
 * times, all at once, by writing under a release in a new group, numbered from FIRST. Then it
 * prints "done", and waits for the end of its input.
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "perf/guest/bench.h"

#define FIRST_GROUP 1000000

static void announce(const char *state)
{
	puts(state);
	fflush(stdout);
	getchar();
}

static void miss(int fd, gid_t first, long count)
{
	for (long i = 0; i < count; i++) {
		join_group(first + i);
		MUST(pwrite(fd, "x", 1, 0));
	}
}

int main(int argc, char **argv)
{
	struct line near, far;
	long callers, misses;
	int fd, gate[2];
	char nothing;

	if (argc != 4)
		errx(2, "usage: callers CALLERS MISSES FIRST");
	callers = number(argv[1]);
	misses = number(argv[2]);
	use_labels();
	make_line(&near, &far);
	fd = MUST(open(RELEASED "/callers", O_WRONLY | O_CREAT, 0600));
	take_level(HIGH);
	open_pipe(gate);
	for (long i = 0; i < callers; i++) {
		if (fork_helper())
			continue;
		close(gate[1]);
		tell(&far, 0);
		MUST(read(gate[0], &nothing, 1));
		miss(fd, FIRST_GROUP + number(argv[3]) + i * misses, misses);
		tell(&far, 0);
		_exit(0);
	}
	for (long i = 0; i < callers; i++)
		hear(&near);
	announce("ready");
	close(gate[1]);
	for (long i = 0; i < callers; i++)
		hear(&near);
	announce("done");
	return 0;
}
