/* SPDX-License-Identifier: Apache-2.0 */
#ifndef CITADEL_MONITOR_HOST_CLOCK_H
#define CITADEL_MONITOR_HOST_CLOCK_H

#include <stdint.h>

/* Since 1970, by the host's word. Ends the process if there is no such time. */
uint64_t clock_ms(void);

/* For time-outs. Setting the clock does not move it. */
uint64_t clock_steady_ms(void);

#endif
