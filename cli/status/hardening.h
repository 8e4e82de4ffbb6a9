/* SPDX-License-Identifier: Apache-2.0 */
/* What a host lacks before it can resist a hostile root. */
#ifndef CITADEL_CLI_STATUS_HARDENING_H
#define CITADEL_CLI_STATUS_HARDENING_H

#include <citadel/citadel.h>

#include "cli/util/list.h"

/* Adds a few words to `missing` for each thing. `monitor` is NULL if it did not answer. */
void hardening_check(const struct citadel_kernel_status *kernel,
		     const struct citadel_monitor_status *monitor, struct list *missing);

#endif
