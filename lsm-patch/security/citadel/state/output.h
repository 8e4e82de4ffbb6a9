/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The `output` of a command
 */

#ifndef _SECURITY_CITADEL_STATE_OUTPUT_H
#define _SECURITY_CITADEL_STATE_OUTPUT_H

#include <linux/bitfield.h>

#include "state/domain.h"

struct tty_struct;

/* One output is named by its enum citadel_output_kind and by its place among the domain's. */
#define CITADEL_OUTPUT_KIND	GENMASK(7, 0)
#define CITADEL_OUTPUT_SLOT	GENMASK(15, 8)

static inline struct citadel_output *citadel_domain_output(const struct citadel_domain *domain)
{
	/* Pairs with the cmpxchg() in citadel_keep_output(). */
	return smp_load_acquire(&domain->output);
}

struct citadel_output *citadel_output_get(struct citadel_output *output);
void citadel_output_put(struct citadel_output *output);
int citadel_keep_output(bool archive);
u16 citadel_inode_output(struct inode *inode);
u16 citadel_tty_output(const struct tty_struct *tty);
const struct citadel_label **citadel_output_logged(u16 name);

#endif /* _SECURITY_CITADEL_STATE_OUTPUT_H */
