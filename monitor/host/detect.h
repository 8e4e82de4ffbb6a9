/* SPDX-License-Identifier: Apache-2.0 */
/* What the monitor is running under. */
#ifndef CITADEL_MONITOR_HOST_DETECT_H
#define CITADEL_MONITOR_HOST_DETECT_H

#include "calls.pb-c.h"

Citadel__Host host_detect(void);
const char *host_name(Citadel__Host host);

#endif
