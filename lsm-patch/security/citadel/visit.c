// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Keeping a label still while another process looks in
 *
 * A hook runs before the data moves, and the label of a process may change in
 * between. So whoever looks into another space, through /proc or as a tracer
 * would, is counted there until its system call returns or turns to a third
 * process. A label change bars new visitors and waits for those that there are.
 */

#include <linux/sched/signal.h>
#include <linux/task_work.h>

#include "visit.h"

static void end_visit(struct citadel_visit *visit)
{
	if (visit->counter)
		atomic_dec_return(visit->counter);
	citadel_space_put(visit->space);
	*visit = (struct citadel_visit){};
}

/* For task_work that is about to wait, since leave() may come after it. */
void citadel_end_visits(void)
{
	for (int i = 0; i < CITADEL_VISITS; i++)
		end_visit(&citadel_task(current)->visits[i]);
}

static void leave(struct callback_head *head)
{
	citadel_task(current)->leaving.queued = false;
	citadel_end_visits();
}

/* Holds @space, and one of @counter, until the system call returns. Fully ordered. */
static bool hold(enum citadel_visit_slot slot, struct citadel_space *space, atomic_t *counter)
{
	struct citadel_task *task = citadel_task(current);

	if (!task->leaving.queued) {
		init_task_work(&task->leaving.head, leave);
		if (task_work_add(current, &task->leaving.head, TWA_RESUME))
			return false;
		task->leaving.queued = true;
	}
	end_visit(&task->visits[slot]);
	if (!refcount_inc_not_zero(&space->users))
		return false;
	task->visits[slot] = (struct citadel_visit){ space, counter };
	if (counter)
		atomic_inc_return(counter);
	return true;
}

static bool visit(enum citadel_visit_slot slot, struct citadel_space *space)
{
	struct citadel_visit *visit = &citadel_task(current)->visits[slot];

	/* The first two return to no user space, and so can take nothing there. */
	if (current->flags & (PF_KTHREAD | PF_EXITING) || visit->space == space)
		return true;
	/* A task on the space itself is parked before the label changes. */
	if (space == citadel_current_space())
		return hold(slot, space, NULL);

	if (!hold(slot, space, &space->visitors))
		return false;
	if (!atomic_read_acquire(&space->changing) && !atomic_read(&space->closed))
		return true;
	end_visit(visit);
	return false;
}

/*
 * Returns @task's space, or NULL if its label is changing. The caller holds the
 * RCU read lock.
 */
struct citadel_space *citadel_visit_task(const struct task_struct *task)
{
	struct citadel_space *space;
	bool admitted;

	/* An exec may replace the space too soon to learn of this visit. */
	do {
		space = citadel_task_space(task);
		admitted = visit(CITADEL_VISIT_LIVE, space);
	} while (space != citadel_task_space(task));
	return admitted ? space : NULL;
}

/* For a space that the caller holds a reference to. Returns false if it is changing. */
bool citadel_visit_opened(struct citadel_space *space)
{
	return visit(CITADEL_VISIT_OPENED, space);
}

static void interrupt_visitors(const struct citadel_space *space)
{
	struct task_struct *leader, *task;

	guard(rcu)();
	for_each_process_thread(leader, task)
		for (int i = 0; i < CITADEL_VISITS; i++)
			/* One that is missed is found on the next round. */
			if (data_race(citadel_task(task)->visits[i].counter) == &space->visitors)
				set_notify_signal(task);
}

/*
 * Returns whether there are any, and has those that sleep restart their calls.
 * Whoever came before an exec may go on to read the process as it is now.
 */
bool citadel_hurry_visitors(const struct citadel_space *space)
{
	bool found = false;

	for (; space; space = space->before) {
		if (atomic_read(&space->visitors)) {
			interrupt_visitors(space);
			found = true;
		}
	}
	return found;
}

/* Bars visitors until the system call returns. Returns false if some will not go. */
bool citadel_close_to_visitors(void)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(CITADEL_PARK_WAIT_MS);
	struct citadel_space *space = citadel_current_space();

	if (citadel_task(current)->visits[CITADEL_VISIT_CLOSED].space != space &&
	    !hold(CITADEL_VISIT_CLOSED, space, &space->closed))
		return false;
	while (citadel_hurry_visitors(space)) {
		if (time_after(jiffies, deadline) || fatal_signal_pending(current))
			return false;
		schedule_timeout_killable(1);
	}
	return true;
}

/* @new has just replaced @old in an exec. */
void citadel_pass_on_visitors(struct citadel_space *old, struct citadel_space *new)
{
	/* Pairs with the count in hold(), after which a visitor looks for a new space. */
	smp_mb();
	while (old && !atomic_read(&old->visitors))
		old = old->before;
	if (old)
		refcount_inc(&old->users);
	new->before = old;
}
