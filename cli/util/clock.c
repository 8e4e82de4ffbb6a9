// SPDX-License-Identifier: Apache-2.0
#include "cli/util/clock.h"

#include <time.h>

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void sleep_ms(unsigned int duration)
{
	nanosleep(&(struct timespec){ duration / 1000, duration % 1000 * 1000000L }, NULL);
}
