// SPDX-License-Identifier: Apache-2.0
/* usage: count-down N. Prints the nanoseconds that N turns of a two-instruction loop took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv)
{
	long turns = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	long long start = now();

	if (turns <= 0)
		return 2;
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns));
	printf("%lld\n", now() - start);
	return 0;
}
