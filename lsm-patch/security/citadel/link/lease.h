/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The lease and the epoch that all reservations hang on
 */

#ifndef _SECURITY_CITADEL_LINK_LEASE_H
#define _SECURITY_CITADEL_LINK_LEASE_H

#include <linux/atomic.h>
#include <linux/sched.h>
#include <linux/wait.h>

#include "wire/messages.h"

extern atomic_long_t citadel_epoch_counter;
/* All ones while the lease is live, and else 0. */
extern unsigned long citadel_lease_mask;
/* Where the monitor sleeps until the kernel has something to send. */
extern wait_queue_head_t citadel_link_wait;
extern atomic_long_t citadel_monitors_gone;
/* Woken when a term ends. */
extern wait_queue_head_t citadel_term_wait;

/**
 * citadel_epoch() - Get the number of the present epoch
 *
 * An epoch ends when the policy is replaced, an `until` falls due or the lease
 * lapses. It takes with it every reservation that was asked for in it, so a hit in
 * the cache reads no clock.
 *
 * Context: Any.
 * Return: a number that no earlier epoch of this boot has had.
 */
static inline unsigned long citadel_epoch(void)
{
	return atomic_long_read(&citadel_epoch_counter);
}

/*
 * What the gateway was allowed holds for a term. That ends with the epoch, and also as
 * soon as the monitor goes. It is never 0. Any context.
 */
static inline unsigned long citadel_term(void)
{
	return citadel_epoch() + atomic_long_read(&citadel_monitors_gone);
}

static inline bool citadel_lease_is_live(void)
{
	return READ_ONCE(citadel_lease_mask);
}

static inline void citadel_wake_link(void)
{
	wake_up_interruptible(&citadel_link_wait);
}

unsigned int citadel_lease_left_ms(void);
unsigned long citadel_wait_jiffies(void);

/* For the link, which serialises them. */
void citadel_lease_reconnect(void);
void citadel_lease_disconnect(void);
long citadel_renew_due_in(void);
unsigned long citadel_renew(struct citadel_pb_renew *renew);
void citadel_lease_granted(const struct citadel_pb_lease *lease);
void citadel_set_epoch(u64 id);

#endif /* _SECURITY_CITADEL_LINK_LEASE_H */
