/* SPDX-License-Identifier: Apache-2.0 */
#ifndef CITADEL_CLI_UTIL_CLOCK_H
#define CITADEL_CLI_UTIL_CLOCK_H

#include <stdint.h>

/* On a clock that only goes forward. */
uint64_t now_ms(void);
void sleep_ms(unsigned int duration);

#endif
