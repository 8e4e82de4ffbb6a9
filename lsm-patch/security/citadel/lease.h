/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The lease and the epoch that all reservations hang on
 */

#ifndef _SECURITY_CITADEL_LEASE_H
#define _SECURITY_CITADEL_LEASE_H

#include <linux/atomic.h>

#include "messages.h"

extern atomic_long_t citadel_era_counter;
/* All ones while the lease is live, and else 0. */
extern unsigned long citadel_lease_mask;

/*
 * An era ends when the epoch does or the lease lapses, and takes with it every
 * answer that was asked for in it. A hit therefore reads no clock.
 */
static inline unsigned long citadel_era(void)
{
	return atomic_long_read(&citadel_era_counter);
}

static inline bool citadel_lease_is_live(void)
{
	return READ_ONCE(citadel_lease_mask);
}

unsigned int citadel_lease_left_ms(void);
unsigned long citadel_wait_jiffies(void);

/* For the link, which serialises them. */
void citadel_lease_reconnect(void);
long citadel_renew_due_in(void);
unsigned long citadel_renew(struct citadel_pb_renew *renew);
void citadel_lease_granted(const struct citadel_pb_lease *lease);
void citadel_set_epoch(u64 id);

#endif /* _SECURITY_CITADEL_LEASE_H */
