/* SPDX-License-Identifier: Apache-2.0 */
/* Opening the store and the log, serving the kernel, and closing both. */
#ifndef CITADEL_MONITOR_LIFECYCLE_H
#define CITADEL_MONITOR_LIFECYCLE_H

#include "monitor/core/monitor.h"

/* For a monitor that the kernel has accepted. Returns when a signal says to stop. */
void monitor_run(struct monitor *monitor, bool recovered);

#endif
