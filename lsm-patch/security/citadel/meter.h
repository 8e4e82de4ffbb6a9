/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Holding what cannot be hidden to a low rate
 */

#ifndef _SECURITY_CITADEL_METER_H
#define _SECURITY_CITADEL_METER_H

#include <linux/types.h>

/* For the current task, in any hook whose system call can be restarted. */
bool citadel_take_turn(void);
int citadel_wait_for_turn(void);

#endif /* _SECURITY_CITADEL_METER_H */
