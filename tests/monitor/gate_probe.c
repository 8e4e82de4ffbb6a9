// SPDX-License-Identifier: Apache-2.0
/* gate-probe inside|read|write|stack: uses the guarded bytes in one way, and prints what it saw. */
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "monitor/crypto/gate.h"

#define SIZE 64
#define SECRET 0xa7

static volatile uint8_t *left_on_stack;

static void fill(void *guarded, void *address)
{
	memset(guarded, SECRET, SIZE);
	*(void **)address = guarded;
}

static void show(void *guarded, void *unused)
{
	(void)unused;
	printf("%x\n", *(uint8_t *)guarded);
}

/* Deep enough that nothing which runs later happens to overwrite it. */
__attribute__((noinline)) static void copy_to_stack(void *guarded, void *unused)
{
	volatile uint8_t copy[16 << 10];

	(void)unused;
	copy[0] = *(uint8_t *)guarded;
	// NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): to see what becomes of it
	left_on_stack = copy;
}

int main(int argc, char **argv)
{
	const char *how = argc == 2 ? argv[1] : "";
	volatile uint8_t *guarded;
	uint8_t secret = SECRET;
	uint8_t without_gate;

	if (sodium_init() < 0)
		return 2;
	gate_open(SIZE);
	gate_call(fill, (void *)&guarded);
	if (strcmp(how, "inside") == 0)
		gate_call(show, NULL);
	if (strcmp(how, "read") == 0)
		printf("%x\n", *guarded);
	if (strcmp(how, "write") == 0)
		*guarded = 0;
	if (strcmp(how, "stack") == 0) {
		copy_to_stack(&secret, NULL);
		without_gate = *left_on_stack;
		gate_call(copy_to_stack, NULL);
		printf("%x %x\n", without_gate, *left_on_stack);
	}
	return !gate_is_in_force();
}
