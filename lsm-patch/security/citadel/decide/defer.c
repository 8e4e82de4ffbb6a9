// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Waiting on the way out of the kernel
 *
 * Nearly every hook can be called under some lock that unlabelled work needs, if
 * only the position lock of a shared file. So a hook does not wait. It queues a
 * task_work and fails the system call with -ERESTARTNOINTR. The work asks the
 * monitor with no lock held, and the restarted call finds the answer cached.
 */

#include <linux/sched/signal.h>
#include <linux/task_work.h>

#include "decide/defer.h"
#include "link/link.h"
#include "state/task.h"
#include "upcalls.h"

/* Returns NULL if the restarted call will get further, or else why not. */
static const char *settle(const struct citadel_question *question)
{
	struct citadel_reservation reservation;
	const char *reason = NULL;
	int err;

	if (!citadel_cache_find(question, &reservation)) {
		err = citadel_ask(question);
		/* The restarted call knows best whether to be tainted. */
		return err ? citadel_ask_failure(err) : NULL;
	}
	if (reservation.verdict != CITADEL_VERDICT_TAINT)
		return NULL;

	err = citadel_change_label(question->subject.label, reservation.label, reservation.epoch,
				   &reason);
	return err == -ESTALE ? NULL : reason;
}

static void run_deferral(struct callback_head *head)
{
	struct citadel_task *task = citadel_task(current);
	struct citadel_question question = task->deferred;

	task->deferral.queued = false;
	citadel_end_visits();
	if (task->giving_up) {
		task->giving_up = false;
		task->failure = NULL;
		return;
	}
	if (current->flags & PF_EXITING || fatal_signal_pending(current))
		return;
	if (!question.operation) {
		task->deferred_call();
		return;
	}
	task->failure = settle(&question);
	task->failure_expires = jiffies + HZ;
}

/* An io_uring worker runs its task_work too, but it is up to the program to try again. */
static int restart(void)
{
	return current->flags & PF_IO_WORKER ? -EINTR : -ERESTARTNOINTR;
}

static bool queue_deferral(const struct citadel_question *question)
{
	struct citadel_task *task = citadel_task(current);

	/* These tasks are in no system call that could be restarted. */
	if (!in_task() || current->flags & (PF_KTHREAD | PF_EXITING | PF_SIGNALED) ||
	    (current->flags & (PF_USER_WORKER | PF_IO_WORKER)) == PF_USER_WORKER)
		return false;
	if (task->deferral.queued)
		return true;

	init_task_work(&task->deferral.head, run_deferral);
	if (task_work_add(current, &task->deferral.head, TWA_SIGNAL))
		return false;
	task->deferral.queued = true;
	task->deferred = *question;
	task->failure = NULL;
	return true;
}

/**
 * citadel_defer() - Put off a question until the task leaves the kernel
 * @question: what is to be asked or, if its verdict is TAINT, acted on
 * @reason: set if this fails
 *
 * Context: Any. It does not sleep.
 * Return: -ERESTARTNOINTR, or -EINTR in an io_uring worker, which the hook must pass on;
 * or -EACCES if the same has just been tried in vain, or there is no call to restart.
 */
int citadel_defer(const struct citadel_question *question, const char **reason)
{
	struct citadel_task *task = citadel_task(current);
	const char *failure = task->failure;

	/* One failure settles the rest of the system call, or it could restart for ever. */
	if (task->giving_up || (failure && time_before(jiffies, task->failure_expires) &&
				!memcmp(&task->deferred, question, sizeof(*question)))) {
		task->giving_up = queue_deferral(question);
		task->failure = task->giving_up ? failure : NULL;
		*reason = failure;
		return -EACCES;
	}
	if (queue_deferral(question))
		return restart();
	*reason = "there was no reservation, and this could not wait for the monitor";
	return -EACCES;
}

/* Restarts the system call after @call, or after whatever was deferred before it. */
int citadel_defer_call(void (*call)(void))
{
	if (!queue_deferral(&(struct citadel_question){}))
		return -EBUSY;
	citadel_task(current)->deferred_call = call;
	return restart();
}

static void sleep_one_tick(void)
{
	schedule_timeout_killable(1);
}

/* Restarts the system call after a tick, by when a label may have settled. */
int citadel_defer_briefly(void)
{
	return citadel_defer_call(sleep_one_tick);
}
