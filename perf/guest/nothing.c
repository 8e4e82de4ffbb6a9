// SPDX-License-Identifier: Apache-2.0
/* The program whose exec is timed. It has no C library to start. */
#include <sys/syscall.h>

void start(void);

void start(void)
{
	__asm__ volatile("syscall" : : "a"(SYS_exit), "D"(0));
}
