// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The lease and the epoch that all reservations hang on
 *
 * The kernel keeps the time, since an enclave has no clock that it can trust.
 * Times count from when the kernel asked, so whoever delays the monitor's reply
 * can only shorten them.
 */

#define pr_fmt(fmt) "citadel: " fmt

#include <linux/jiffies.h>
#include <linux/printk.h>
#include <linux/sched.h>
#include <linux/timer.h>

#include "compat.h"
#include "limits.h"
#include "link/lease.h"

atomic_long_t citadel_epoch_counter __read_mostly = ATOMIC_LONG_INIT(1);
unsigned long citadel_lease_mask __read_mostly;

atomic_long_t citadel_monitors_gone __read_mostly;

DECLARE_WAIT_QUEUE_HEAD(citadel_link_wait);
DECLARE_WAIT_QUEUE_HEAD(citadel_term_wait);

/* Orders the timers against a renewal. */
static DEFINE_SPINLOCK(lease_lock);
static unsigned long lease_end, epoch_end;
static unsigned int wait_ms = CITADEL_DEFAULT_WAIT_MS;
/* The id in the monitor's latest Epoch message. */
static u64 monitor_epoch;

/* The latest Renew. */
static struct {
	u64 id;
	unsigned long epoch;
	unsigned long sent;
	/* When the next one is due, or 0 until this one is answered. */
	unsigned long interval;
} renewal;

static void end_epoch(void)
{
	atomic_long_inc_return(&citadel_epoch_counter);
	citadel_wake_link();
	wake_up_interruptible_all(&citadel_term_wait);
}

/* The timer wheel may be an eighth late, so long times are approached in steps. */
static void set_timer(struct timer_list *timer, unsigned long deadline)
{
	mod_timer(timer, deadline - max((long)(deadline - jiffies), 0L) / 4);
}

static void lapse(struct timer_list *timer)
{
	guard(spinlock)(&lease_lock);
	if (!citadel_lease_mask)
		return;
	if (time_before(jiffies, lease_end)) {
		set_timer(timer, lease_end);
		return;
	}
	/* Whoever sees the new epoch also sees that there is no lease. */
	WRITE_ONCE(citadel_lease_mask, 0);
	end_epoch();
	pr_warn_ratelimited("the lease has lapsed: flows between unequal labels are refused\n");
}

static void until_falls_due(struct timer_list *timer);

static DEFINE_TIMER(lease_timer, lapse);
static DEFINE_TIMER(until_timer, until_falls_due);

static void await_until(void)
{
	lockdep_assert_held(&lease_lock);
	if (time_before(jiffies, epoch_end))
		set_timer(&until_timer, epoch_end);
	else
		end_epoch();
}

static void until_falls_due(struct timer_list *timer)
{
	guard(spinlock)(&lease_lock);
	await_until();
}

unsigned int citadel_lease_left_ms(void)
{
	guard(spinlock_bh)(&lease_lock);
	if (!citadel_lease_mask)
		return 0;
	return jiffies_to_msecs(max((long)(lease_end - jiffies), 1L));
}

unsigned long citadel_wait_jiffies(void)
{
	return msecs_to_jiffies(READ_ONCE(wait_ms));
}

/* Makes a Renew due at once. */
void citadel_lease_reconnect(void)
{
	renewal.epoch = 0;
}

void citadel_lease_disconnect(void)
{
	atomic_long_inc_return(&citadel_monitors_gone);
	wake_up_interruptible_all(&citadel_term_wait);
}

/* Returns the jiffies until a Renew is due, or 0. */
long citadel_renew_due_in(void)
{
	if (renewal.epoch != citadel_epoch())
		return 0;
	if (!renewal.interval)
		return MAX_SCHEDULE_TIMEOUT;
	return max((long)(renewal.sent + renewal.interval - jiffies), 0L);
}

/*
 * Fills in @renew if one is due. Returns the epoch of the questions that follow
 * it, so that none is answered before the kernel knows when its epoch must end.
 */
unsigned long citadel_renew(struct citadel_pb_renew *renew)
{
	if (!citadel_renew_due_in()) {
		renewal.epoch = citadel_epoch();
		renewal.sent = jiffies;
		renewal.interval = 0;
		renew->present = true;
		renew->id = ++renewal.id;
	}
	return renewal.epoch;
}

void citadel_lease_granted(const struct citadel_pb_lease *lease)
{
	unsigned int lease_ms = min(lease->lease_ms, CITADEL_MAX_LEASE_MS);

	if (lease->id != renewal.id)
		return;
	renewal.interval = max(msecs_to_jiffies(lease_ms) / 3, 1UL);
	WRITE_ONCE(wait_ms, min(lease->wait_ms, CITADEL_MAX_WAIT_MS));

	guard(spinlock_bh)(&lease_lock);
	lease_end = renewal.sent + msecs_to_jiffies(lease_ms);
	set_timer(&lease_timer, lease_end);
	if (time_before(jiffies, lease_end))
		WRITE_ONCE(citadel_lease_mask, ~0UL);

	if (!lease->epoch_ends_ms)
		return;
	/* Rounded up, so that the next Renew comes after the `until`. */
	epoch_end = renewal.sent + msecs_to_jiffies(lease->epoch_ends_ms) + 1;
	/* If it has passed, the answers that follow must not be used until a timer runs. */
	await_until();
}

void citadel_set_epoch(u64 id)
{
	if (id != monitor_epoch) {
		monitor_epoch = id;
		end_epoch();
	}
}
