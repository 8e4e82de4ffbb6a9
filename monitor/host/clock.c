// SPDX-License-Identifier: Apache-2.0
#include "monitor/host/clock.h"

#include <time.h>

#include "monitor/host/diagnostics.h"

static uint64_t read_ms(clockid_t clock)
{
	struct timespec now;

	if (clock_gettime(clock, &now) != 0 || now.tv_sec < 0)
		DIE("cannot read the clock");
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

uint64_t clock_ms(void)
{
	return read_ms(CLOCK_REALTIME);
}

uint64_t clock_steady_ms(void)
{
	return read_ms(CLOCK_MONOTONIC);
}
