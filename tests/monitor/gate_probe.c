// SPDX-License-Identifier: Apache-2.0
/* gate-probe USE: uses the gate in one way, and prints what it saw. */
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "monitor/crypto/gate.h"

#define SIZE 64
#define SECRET 0xa7
#define CROSSINGS 100000

enum {
	FILL,
	COPY,
	DESCEND,
	ENTRIES
};

struct addresses {
	volatile uint8_t *guarded, *on_stack;
};

static bool fill(void *guarded, const struct gate_argument *arguments)
{
	volatile uint8_t copy = SECRET;

	memset(guarded, SECRET, SIZE);
	// NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): to see what becomes of it
	*(struct addresses *)arguments[0].data = (struct addresses){ guarded, &copy };
	return true;
}

static bool copy(void *guarded, const struct gate_argument *arguments)
{
	memcpy(arguments[0].data, guarded, 1);
	return true;
}

static bool descend(void *guarded, const struct gate_argument *arguments)
{
	volatile uint8_t frame[128 << 10];

	for (size_t i = sizeof(frame); i--;)
		frame[i] = *(uint8_t *)guarded;
	return frame[arguments[0].size];
}

static const struct gate_entry entries[] = {
	[FILL] = { fill, { sizeof(struct addresses) } },
	[COPY] = { copy, { 1 } },
	[DESCEND] = { descend, { 0 } },
};

/* By the thread's own clock, so that other work on the machine counts for little. */
static int time_crossings(void)
{
	struct timespec start, end;
	uint8_t seen;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	for (int i = 0; i < CROSSINGS; i++)
		GATE_CALL(COPY, GATE_OBJECT(&seen));
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
	printf("into the gate and out again: %.1f µs\n",
	       ((double)(end.tv_sec - start.tv_sec) * 1e6 +
		(double)(end.tv_nsec - start.tv_nsec) / 1e3) /
		       CROSSINGS);
	return 0;
}

int main(int argc, char **argv)
{
	const char *how = argc == 2 ? argv[1] : "";
	struct addresses at;
	uint8_t seen[2] = { 0 };

	if (sodium_init() < 0)
		return 2;
	gate_open(SIZE, entries, ENTRIES);
	GATE_CALL(FILL, GATE_OBJECT(&at));
	if (strcmp(how, "cross") == 0)
		return time_crossings();
	if (strcmp(how, "inside") == 0)
		GATE_CALL(COPY, GATE_BYTES(seen, 1));
	if (strcmp(how, "read") == 0)
		*seen = *at.guarded;
	if (strcmp(how, "write") == 0)
		*at.guarded = 0;
	if (strcmp(how, "stack") == 0)
		*seen = *at.on_stack;
	if (strcmp(how, "overflow") == 0)
		GATE_CALL(DESCEND, { 0 });
	if (strcmp(how, "size") == 0)
		GATE_CALL(COPY, GATE_BYTES(seen, 2));
	if (strcmp(how, "entry") == 0)
		GATE_CALL(ENTRIES, GATE_BYTES(seen, 1));
	if (strcmp(how, "into") == 0)
		GATE_CALL(COPY, GATE_BYTES(at.guarded + SIZE - 1, 1));
	if (strcmp(how, "into-stack") == 0)
		GATE_CALL(COPY, GATE_BYTES(at.on_stack, 1));
	printf("%x\n", *seen);
	return !gate_is_in_force();
}
