/* SPDX-License-Identifier: Apache-2.0 */
/* How long the kernel's reservations last: until the epoch ends or the lease runs out. */
#ifndef CITADEL_MONITOR_CORE_EPOCH_H
#define CITADEL_MONITOR_CORE_EPOCH_H

#include "monitor/core/monitor.h"

/* Queues the named files and an Epoch for the policy in force. */
void monitor_send_epoch(struct monitor *monitor, uint64_t now);

/* Queues a Lease, after a new epoch if one is due. */
void monitor_renew_lease(struct monitor *monitor, const Citadel__Renew *request, uint64_t now_ms);

#endif
