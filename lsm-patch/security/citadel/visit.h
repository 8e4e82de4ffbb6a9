/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Keeping a label still while another process looks in
 */

#ifndef _SECURITY_CITADEL_VISIT_H
#define _SECURITY_CITADEL_VISIT_H

#include "task.h"

struct citadel_space *citadel_visit_task(const struct task_struct *task);
bool citadel_visit_opened(struct citadel_space *space);
void citadel_end_visits(void);
bool citadel_hurry_visitors(const struct citadel_space *space);
bool citadel_close_to_visitors(void);
void citadel_pass_on_visitors(struct citadel_space *old, struct citadel_space *new);

#endif /* _SECURITY_CITADEL_VISIT_H */
