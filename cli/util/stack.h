/* SPDX-License-Identifier: Apache-2.0 */
/* Running out of stack, as an error and not a crash. */
#ifndef CITADEL_CLI_UTIL_STACK_H
#define CITADEL_CLI_UTIL_STACK_H

/*
 * Has `overflowed` called if the main thread's stack can grow no more. It runs as a signal handler,
 * and must end the process. Any other fault is left as it was. A later call replaces it.
 */
void stack_guard(void (*overflowed)(void));

#endif
