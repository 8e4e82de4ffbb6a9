// SPDX-License-Identifier: Apache-2.0
#include "monitor/crypto/gate.h"

#include <setjmp.h>
#include <signal.h>
#include <sodium.h>
#include <stdalign.h>
#include <string.h>

#include "monitor/host/diagnostics.h"

/* The deepest work takes a quarter of this, and a signal's handler may run on top. */
#define STACK_SIZE (64 << 10)

#if __has_attribute(zero_call_used_regs)
#define CLEARS_REGISTERS __attribute__((zero_call_used_regs("all")))
#else
#define CLEARS_REGISTERS
#endif

/* The stack comes first, so that it grows towards libsodium's guard page. */
struct inside {
	uint8_t stack[STACK_SIZE];
	const struct gate_entry *entries;
	size_t count, size;
	alignas(max_align_t) uint8_t guarded[];
};

enum outcome {
	FAILED,
	WORKED,
	MISUSED,
};

static struct inside *gate;
static bool in_force;
static sigjmp_buf after_fault;

static void shut(void)
{
	if (sodium_mprotect_noaccess(gate) != 0)
		DIE("cannot protect the keys");
}

static void on_fault(int signal)
{
	siglongjmp(after_fault, signal);
}

/* An enclave's mprotect() can succeed and do nothing, so only trying will tell. */
static bool read_faults(void)
{
	struct sigaction action = { .sa_handler = on_fault };
	volatile bool faulted = true;
	struct sigaction before;

	sigaction(SIGSEGV, &action, &before);
	if (sigsetjmp(after_fault, 1) == 0) {
		(void)*(volatile char *)gate->guarded;
		faulted = false;
	}
	sigaction(SIGSEGV, &before, NULL);
	return faulted;
}

void gate_open(size_t size, const struct gate_entry *entries, size_t count)
{
	/* The bytes end where a page does, so their number decides their alignment. */
	size = sizeof(*gate) + size + -size % alignof(max_align_t);
	gate = sodium_malloc(size);
	if (!gate)
		DIE("cannot make room for the keys");
	sodium_memzero(gate, size);
	gate->entries = entries;
	gate->count = count;
	gate->size = size;
	shut();
	in_force = read_faults();
}

void gate_close(void)
{
	sodium_free(gate);
	gate = NULL;
}

static bool is_outside(const struct inside *inside, const void *data, size_t size)
{
	uintptr_t start = (uintptr_t)data, own = (uintptr_t)inside;

	return start >= own + inside->size ? size <= UINTPTR_MAX - start
					   : start <= own && size <= own - start;
}

/* This and all that it calls run on the gate's stack. No register takes a key out. */
static CLEARS_REGISTERS enum outcome enter(struct inside *inside, size_t entry,
					   const struct gate_argument *given)
{
	struct gate_argument arguments[GATE_ARGUMENTS];

	if (entry >= inside->count || !is_outside(inside, given, sizeof(arguments)))
		return MISUSED;
	memcpy(arguments, given, sizeof(arguments));
	for (size_t i = 0; i < GATE_ARGUMENTS; i++) {
		size_t size = inside->entries[entry].sizes[i];

		if ((size != GATE_ANY_SIZE && size != arguments[i].size) ||
		    !is_outside(inside, arguments[i].data, arguments[i].size))
			return MISUSED;
	}
	return inside->entries[entry].work(inside->guarded, arguments) ? WORKED : FAILED;
}

/*
 * Calls @function with the first three arguments, and the stack pointer at @top. swapcontext()
 * would leave the gate's registers in memory outside, and make two system calls.
 */
enum outcome gate_switch(struct inside *inside, size_t entry, const struct gate_argument *given,
			 __typeof__(enter) *function, void *top);
__asm__(".pushsection .text\n"
	"gate_switch:\n"
	"	push %rbp\n"
	"	mov %rsp, %rbp\n"
	"	mov %r8, %rsp\n"
	"	call *%rcx\n"
	"	leave\n"
	"	ret\n"
	".popsection");

bool gate_call(size_t entry, const struct gate_argument arguments[GATE_ARGUMENTS])
{
	enum outcome outcome;

	if (sodium_mprotect_readwrite(gate) != 0)
		DIE("cannot reach the keys");
	outcome = gate_switch(gate, entry, arguments, enter, gate->stack + STACK_SIZE);
	shut();
	if (outcome == MISUSED)
		DIE("the gate was called with arguments that it does not take");
	return outcome == WORKED;
}

bool gate_is_in_force(void)
{
	return in_force;
}
