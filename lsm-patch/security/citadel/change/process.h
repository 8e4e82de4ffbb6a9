/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Changing the label of a process
 */

#ifndef _SECURITY_CITADEL_CHANGE_PROCESS_H
#define _SECURITY_CITADEL_CHANGE_PROCESS_H

#include "state/label.h"

struct mm_struct;

/* upcalls.h has the changes themselves. */
int citadel_strip(bool all, const char **reason);

/* pinned_pages.c */
const char *citadel_why_merged(const struct mm_struct *mm);
const char *citadel_why_lent(void);

/* own_objects.c */
void citadel_move_lone_objects(const struct citadel_label *from, const struct citadel_label *to);

#endif /* _SECURITY_CITADEL_CHANGE_PROCESS_H */
