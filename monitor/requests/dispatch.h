/* SPDX-License-Identifier: Apache-2.0 */
/* Clients' requests: who may make which call, and how each one ends. */
#ifndef CITADEL_MONITOR_REQUESTS_DISPATCH_H
#define CITADEL_MONITOR_REQUESTS_DISPATCH_H

#include "monitor/core/monitor.h"

/* The reply may be held, and @relay must last, until monitor_send_held(). */
void monitor_relay(struct monitor *monitor, const Citadel__Relay *relay, uint64_t now);
void monitor_send_held(struct monitor *monitor);

#endif
