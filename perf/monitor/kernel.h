/* SPDX-License-Identifier: Apache-2.0 */
/* The kernel's end of the link, on a socket that keeps frames apart. Any fault ends the process. */
#ifndef CITADEL_PERF_MONITOR_KERNEL_H
#define CITADEL_PERF_MONITOR_KERNEL_H

#include "lsm-patch/security/citadel/wire/noise.h"
#include "perf/monitor/workload.h"

#define KERNEL_MAX_QUESTIONS 256

struct kernel {
	int fd;
	struct citadel_noise noise;
	uint8_t frame[LINK_MAX_FRAME];
};

/* Shakes hands, and returns when the monitor has sent its named files and its epoch. */
void kernel_connect(struct kernel *kernel, const uint8_t monitor_key[KEY_SIZE]);

/* Returns when the monitor has given a lease, and so has finished with all that came before. */
void kernel_renew(struct kernel *kernel);

/* Sends @trials in one frame, and checks each answer. */
void kernel_ask(struct kernel *kernel, struct trial *trials, size_t count);

#endif
