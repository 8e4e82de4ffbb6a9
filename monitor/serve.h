/* SPDX-License-Identifier: Apache-2.0 */
#ifndef CITADEL_MONITOR_SERVE_H
#define CITADEL_MONITOR_SERVE_H

#include "monitor/core/monitor.h"

/* Answers the kernel until a signal says to stop. */
void monitor_serve(struct monitor *monitor);

#endif
