/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The `output` of a command
 */

#ifndef _SECURITY_CITADEL_STATE_OUTPUT_H
#define _SECURITY_CITADEL_STATE_OUTPUT_H

#include "state/domain.h"

struct tty_struct;

static inline struct citadel_output *citadel_domain_output(const struct citadel_domain *domain)
{
	/* Pairs with the cmpxchg() in citadel_keep_output(). */
	return smp_load_acquire(&domain->output);
}

struct citadel_output *citadel_output_get(struct citadel_output *output);
void citadel_output_put(struct citadel_output *output);
int citadel_keep_output(void);
bool citadel_inode_is_output(struct inode *inode);
bool citadel_tty_is_output(const struct tty_struct *tty);

#endif /* _SECURITY_CITADEL_STATE_OUTPUT_H */
