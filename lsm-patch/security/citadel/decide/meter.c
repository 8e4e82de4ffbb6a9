// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Holding what cannot be hidden to a low rate
 *
 * Some operations, such as locking a public file, work only because less secret
 * processes notice them. Programs need them, so they are not refused. Instead each
 * takes one of its user's turns, which come at a fixed rate by the clock.
 */

#include <linux/hash.h>
#include <linux/hrtimer.h>
#include <linux/sched/signal.h>

#include "decide/defer.h"
#include "state/task.h"

#define TURN_NS		(NSEC_PER_SEC / CITADEL_TURNS_PER_SECOND)

/* When the user's next turn comes. It lags behind the clock while turns go unused. */
static ktime_t next_turns[1 << CITADEL_METER_HASH_BITS];
static DEFINE_SPINLOCK(meter_lock);

/* Books the current user's next turn and returns its time, or 0 if that is after @latest. */
static ktime_t book_turn(ktime_t now, ktime_t latest)
{
	u32 user = __kuid_val(citadel_current_account());
	ktime_t *next = &next_turns[hash_32(user, CITADEL_METER_HASH_BITS)];
	ktime_t turn;

	guard(spinlock)(&meter_lock);
	turn = max3(*next, now - (CITADEL_SAVED_TURNS - 1) * TURN_NS, (ktime_t)1);
	if (turn > latest)
		return 0;
	*next = turn + TURN_NS;
	return turn;
}

/* Returns whether the operation may go ahead now. */
bool citadel_take_turn(void)
{
	struct citadel_task *task = citadel_task(current);
	ktime_t now = ktime_get();

	/* Else tasks could each keep one, and spend them together. */
	if (task->turn < now - CITADEL_SAVED_TURNS * TURN_NS)
		task->turn = 0;
	if (!task->turn)
		return book_turn(now, now);
	if (task->turn > now)
		return false;
	task->turn = 0;
	return true;
}

/* A signal cuts this short. The task keeps its turn, and comes back if it is too early. */
static void sleep_until_turn(void)
{
	struct citadel_task *task = citadel_task(current);
	ktime_t now = ktime_get(), until;

	if (!task->turn)
		task->turn = book_turn(now, now + CITADEL_BOOKED_TURNS * TURN_NS);
	until = task->turn ?: now + CITADEL_BOOKED_TURNS * TURN_NS / 2;
	set_current_state(TASK_INTERRUPTIBLE);
	schedule_hrtimeout(&until, HRTIMER_MODE_ABS);
}

/* Returns the error that restarts the system call once it is the task's turn. */
int citadel_wait_for_turn(void)
{
	return citadel_defer_call(sleep_until_turn);
}
