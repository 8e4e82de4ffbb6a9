/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Waiting on the way out of the kernel
 */

#ifndef _SECURITY_CITADEL_DECIDE_DEFER_H
#define _SECURITY_CITADEL_DECIDE_DEFER_H

#include "state/question.h"

int citadel_defer(const struct citadel_question *question, const char **reason);
int citadel_defer_call(void (*call)(void));
int citadel_defer_briefly(void);

/* meter.c */
bool citadel_take_turn(void);
int citadel_wait_for_turn(void);

#endif /* _SECURITY_CITADEL_DECIDE_DEFER_H */
