// SPDX-License-Identifier: Apache-2.0
#include "cli/util/stack.h"

#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>

/* No function has a larger frame. */
#define MAX_FRAME ((uintptr_t)1 << 20)
/* For a stack with no limit. */
#define MAX_REACH ((uintptr_t)1 << 36)

static void (*on_overflow)(void);
static struct sigaction before;
/* A fault at most `reach` below `top` is the stack's. */
static uintptr_t top, reach;

static void on_fault(int number, siginfo_t *fault, void *context)
{
	(void)context;
	/* One that a process sent has no address. */
	if (fault->si_code > 0 && top - (uintptr_t)fault->si_addr < reach)
		on_overflow();
	sigaction(number, &before, NULL);
	if (fault->si_code <= 0)
		raise(number);
}

void stack_guard(void (*overflowed)(void))
{
	static char spare[65536];
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK };
	struct rlimit limit = { 0 };
	sigset_t faults;
	stack_t present;

	if (!on_overflow) {
		getrlimit(RLIMIT_STACK, &limit);
		top = (uintptr_t)__builtin_frame_address(0);
		reach = limit.rlim_cur < MAX_REACH ? limit.rlim_cur + MAX_FRAME : MAX_REACH;
		/* A sanitizer has one already, which it will want to unmap. */
		if (sigaltstack(NULL, &present) < 0 || (present.ss_flags & SS_DISABLE))
			sigaltstack(&(stack_t){ .ss_sp = spare, .ss_size = sizeof(spare) }, NULL);
		sigaction(SIGSEGV, &action, &before);
		sigemptyset(&faults);
		sigaddset(&faults, SIGSEGV);
		sigprocmask(SIG_UNBLOCK, &faults, NULL);
	}
	on_overflow = overflowed;
}
