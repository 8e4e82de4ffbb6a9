/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A checkpoint says how far the store and the log have got. The kernel keeps the latest for the
 * next monitor of this boot, which can then tell if the host has put back older files.
 */
#ifndef CITADEL_MONITOR_CORE_CHECKPOINT_H
#define CITADEL_MONITOR_CORE_CHECKPOINT_H

#include "monitor/core/monitor.h"

/*
 * Reads the first frame, or returns false if a signal says to stop. In the first monitor of a boot
 * it leaves the format 0.
 */
MUST_CHECK bool monitor_receive_checkpoint(struct monitor *monitor);

/* Queues one, if the store or the log has moved on. */
void monitor_send_checkpoint(struct monitor *monitor);

#endif
