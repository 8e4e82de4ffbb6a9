/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Files in /proc/PID
 */

#ifndef _SECURITY_CITADEL_PROC_H
#define _SECURITY_CITADEL_PROC_H

#include "use.h"

int citadel_check_proc(const struct citadel_use *use, unsigned long operations);

#endif /* _SECURITY_CITADEL_PROC_H */
