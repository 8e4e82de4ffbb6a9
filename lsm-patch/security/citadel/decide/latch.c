// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The moment from which a host is hardened
 *
 * With citadel.hardened=1 that is the start. But an initramfs must read disks to find,
 * unlock and check them. So with citadel.hardened=latch it may use any device, until
 * the first file on a disk is opened. That throws a latch for good, and the file opens
 * only once those devices are closed. Until then nothing has run or been read but the
 * initramfs, which the owner has signed.
 */

#define pr_fmt(fmt) "citadel: " fmt

#include <linux/kstrtox.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#include "decide/hardening.h"
#include "limits.h"
#include "state/file.h"

static bool hardened __ro_after_init;

static DEFINE_SPINLOCK(latch_lock);
/* Written under latch_lock. Once @latched is set, it stays set and @borrowed only falls. */
static bool latched;
static unsigned int borrowed;
static DECLARE_WAIT_QUEUE_HEAD(returned);

static int __init set_hardened(char *value)
{
	/* Anything but a clear no is a yes. */
	if (kstrtobool(value, &hardened))
		hardened = true;
	latched = hardened && strcmp(value, "latch");
	return 1;
}
__setup("citadel.hardened=", set_hardened);

/* Whether the host is hardened, or will be before it has opened any stored file. */
bool citadel_is_hardened(void)
{
	return hardened;
}

bool citadel_is_latched(void)
{
	/* Pairs with set_latch(), so that no rise of @borrowed is seen late. */
	return smp_load_acquire(&latched);
}

bool citadel_may_open_stored(void)
{
	return citadel_is_latched() && !READ_ONCE(borrowed);
}

static void set_latch(void)
{
	guard(spinlock)(&latch_lock);
	if (!latched)
		pr_notice("the host is now hardened\n");
	/* Pairs with citadel_is_latched(). */
	smp_store_release(&latched, true);
}

/**
 * citadel_throw_latch() - Make it safe to open a stored file
 *
 * Context: Sleeps while a device that was opened before the latch is still open.
 * Return: 0, -EINTR if the task is killed, or -EBUSY if such a device stays open.
 */
int citadel_throw_latch(void)
{
	long left;

	set_latch();
	left = wait_event_killable_timeout(returned, !READ_ONCE(borrowed),
					   msecs_to_jiffies(CITADEL_LATCH_WAIT_MS));
	if (left)
		return left < 0 ? -EINTR : 0;
	/* No monitor can have started, so this is the only record. */
	pr_err_ratelimited("no stored file can be opened: a disk, or something else unsafe, is still open\n");
	return -EBUSY;
}

/* Lets @file be opened on something that is not safe, unless the latch has been thrown. */
bool citadel_borrow(struct file *file)
{
	guard(spinlock)(&latch_lock);
	if (!latched && !citadel_file(file)->borrowed) {
		citadel_file(file)->borrowed = true;
		WRITE_ONCE(borrowed, borrowed + 1);
	}
	return !latched;
}

/* @file is being freed, so no descriptor, mapping or request is left of it. */
void citadel_give_back(struct file *file)
{
	if (likely(!citadel_file(file)->borrowed))
		return;
	scoped_guard(spinlock, &latch_lock)
		WRITE_ONCE(borrowed, borrowed - 1);
	wake_up_all(&returned);
}
