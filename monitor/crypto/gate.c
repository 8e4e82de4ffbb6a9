// SPDX-License-Identifier: Apache-2.0
#include "monitor/crypto/gate.h"

#include <setjmp.h>
#include <signal.h>
#include <sodium.h>
#include <stddef.h>

#include "monitor/host/diagnostics.h"

/* libsodium's signatures, the deepest thing done in the gate, take a small part of this. */
#define STACK_TO_WIPE (32 << 10)

static void *guarded;
static bool in_force;
static sigjmp_buf after_fault;

static void shut(void)
{
	if (sodium_mprotect_noaccess(guarded) != 0)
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
		(void)*(volatile char *)guarded;
		faulted = false;
	}
	sigaction(SIGSEGV, &before, NULL);
	return faulted;
}

void gate_open(size_t size)
{
	/* The bytes end where a page does, so their number decides their alignment. */
	size += -size % _Alignof(max_align_t);
	guarded = sodium_malloc(size);
	if (!guarded)
		DIE("cannot make room for the keys");
	sodium_memzero(guarded, size);
	shut();
	in_force = read_faults();
}

void gate_close(void)
{
	sodium_free(guarded);
	guarded = NULL;
}

/* Not inlined, or part of @work's stack would be above the part that is wiped. */
__attribute__((noinline)) void gate_call(gate_fn *work, void *argument)
{
	if (sodium_mprotect_readwrite(guarded) != 0)
		DIE("cannot reach the keys");
	work(guarded, argument);
	sodium_stackzero(STACK_TO_WIPE);
	shut();
}

bool gate_is_in_force(void)
{
	return in_force;
}
