/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Hooks for what one process does to another
 */

#ifndef _SECURITY_CITADEL_PROCESS_H
#define _SECURITY_CITADEL_PROCESS_H

#include "task.h"

const char *citadel_why_not_control(const struct citadel_space *by,
				    const struct citadel_space *target);

#endif /* _SECURITY_CITADEL_PROCESS_H */
