// SPDX-License-Identifier: Apache-2.0
/* The clock, and numbers in and out. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "perf/guest/bench.h"

static uint64_t first_ticks, first_nanoseconds;

uint64_t nanoseconds(void)
{
	struct timespec now;

	MUST(clock_gettime(CLOCK_MONOTONIC, &now));
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

__attribute__((constructor)) static void start_clock(void)
{
	first_nanoseconds = nanoseconds();
	first_ticks = ticks();
}

double ticks_per_nanosecond(void)
{
	uint64_t elapsed = nanoseconds() - first_nanoseconds;

	return (double)(ticks() - first_ticks) / (double)elapsed;
}

uint64_t cost_of_ticks(void)
{
	uint64_t least = UINT64_MAX;

	for (int i = 0; i < 100; i++) {
		uint64_t start = ticks();
		uint64_t cost = ticks() - start;

		if (cost < least)
			least = cost;
	}
	return least;
}

long number(const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < 0)
		errx(2, "'%s' is not a whole number", text);
	return value;
}

void print_list(const char *name, const uint64_t *values, size_t count)
{
	printf("\"%s\": [", name);
	for (size_t i = 0; i < count; i++)
		printf("%s%" PRIu64, i ? "," : "", values[i]);
	printf("]");
}
