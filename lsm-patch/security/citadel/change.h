/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Changing the label of a process
 */

#ifndef _SECURITY_CITADEL_CHANGE_H
#define _SECURITY_CITADEL_CHANGE_H

#include "task.h"

int citadel_change_label(const struct citadel_label *from, const struct citadel_label *to,
			 unsigned long era, const char **reason);
int citadel_strip(bool all, const char **reason);
const char *citadel_why_observed(struct task_struct *task, const struct citadel_space *space);

/* pages.c */
const char *citadel_why_lent(void);

/* alone.c */
void citadel_move_lone_objects(const struct citadel_label *from, const struct citadel_label *to);

#endif /* _SECURITY_CITADEL_CHANGE_H */
