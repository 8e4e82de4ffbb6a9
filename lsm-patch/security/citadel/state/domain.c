// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Domains, and keeping one still while another process looks in
 *
 * A hook runs before the data moves, and the label of a process may change in
 * between. So whoever looks into another domain, through /proc or as a tracer
 * would, is counted there as a visitor until its system call returns or turns to a
 * third process. A label change bars new visitors and waits for those that there are.
 */

#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/task_work.h>

#include "state/delegation.h"
#include "state/domain.h"
#include "state/output.h"
#include "state/task.h"

/* @domain is the current task's, so its label cannot change meanwhile. */
struct citadel_domain *citadel_domain_copy(const struct citadel_domain *domain)
{
	struct citadel_domain *copy = kzalloc(sizeof(*copy), GFP_KERNEL_ACCOUNT);

	if (!copy)
		return NULL;
	copy->label = domain->label;
	copy->first_label = domain->first_label;
	copy->first_user = domain->first_user;
	copy->program = domain->program;
	copy->output = citadel_output_get(citadel_domain_output(domain));
	copy->stripped = READ_ONCE(domain->stripped);
	copy->frozen = READ_ONCE(domain->frozen);
	copy->watched = READ_ONCE(domain->watched);
	copy->followed = READ_ONCE(domain->followed);
	refcount_set(&copy->users, 1);
	return copy;
}

static void free_domain(struct rcu_head *head)
{
	struct citadel_domain *domain = container_of(head, struct citadel_domain, rcu);

	citadel_drop_delegations(domain);
	kfree(domain);
}

void citadel_domain_put(struct citadel_domain *domain)
{
	while (domain && refcount_dec_and_test(&domain->users)) {
		struct citadel_domain *before = domain->before;

		citadel_output_put(domain->output);
		call_rcu(&domain->rcu, free_domain);
		domain = before;
	}
}

/* Control needs an equal label and no fewer privileges. Returns NULL if @by has it. */
const char *citadel_why_not_control(const struct citadel_domain *by,
				    const struct citadel_domain *target)
{
	const struct citadel_output *output = citadel_domain_output(target);

	if (by == target)
		return NULL;
	if (READ_ONCE(target->is_monitor))
		return "it is the monitor";
	if (READ_ONCE(target->is_worker))
		return "it is the gateway";
	if (READ_ONCE(by->label) != READ_ONCE(target->label))
		return "controlling a process needs an equal label";
	if (target->program && (target->program != by->program || READ_ONCE(by->watched)))
		return "it is a program that the policy names";
	if ((READ_ONCE(by->stripped) && !READ_ONCE(target->stripped)) ||
	    (READ_ONCE(by->frozen) && !READ_ONCE(target->frozen)))
		return "it has privileges that this process has given up";
	if (READ_ONCE(target->token) || !hlist_empty(&target->held))
		return "it holds a token or a delegated privilege";
	if (output && output != citadel_domain_output(by) && READ_ONCE(by->label))
		return "it has another output";
	return NULL;
}

static void end_visit(struct citadel_visit *visit)
{
	if (visit->counter)
		atomic_dec_return(visit->counter);
	citadel_domain_put(visit->domain);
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

/* Holds @domain, and one of @counter, until the system call returns. Fully ordered. */
static bool hold(enum citadel_visit_slot slot, struct citadel_domain *domain, atomic_t *counter)
{
	struct citadel_task *task = citadel_task(current);

	if (!task->leaving.queued) {
		init_task_work(&task->leaving.head, leave);
		if (task_work_add(current, &task->leaving.head, TWA_RESUME))
			return false;
		task->leaving.queued = true;
	}
	end_visit(&task->visits[slot]);
	if (!refcount_inc_not_zero(&domain->users))
		return false;
	task->visits[slot] = (struct citadel_visit){ domain, counter };
	if (counter)
		atomic_inc_return(counter);
	return true;
}

static bool visit(enum citadel_visit_slot slot, struct citadel_domain *domain)
{
	struct citadel_visit *visit = &citadel_task(current)->visits[slot];

	/* The first two return to no user space, and so can take nothing there. */
	if (current->flags & (PF_KTHREAD | PF_EXITING) || visit->domain == domain)
		return true;
	/* A task in the domain itself is parked before the label changes. */
	if (domain == citadel_current_domain())
		return hold(slot, domain, NULL);

	if (!hold(slot, domain, &domain->visitors))
		return false;
	if (!atomic_read_acquire(&domain->changing) && !atomic_read(&domain->closed))
		return true;
	end_visit(visit);
	return false;
}

/**
 * citadel_visit_task() - Keep another task's label still until this system call returns
 * @task: the task that the current one is about to look into
 *
 * Context: The caller holds the RCU read lock.
 * Return: @task's domain, or NULL if its label is changing.
 */
struct citadel_domain *citadel_visit_task(const struct task_struct *task)
{
	struct citadel_domain *domain;
	bool admitted;

	/* An exec may replace the domain too soon to learn of this visit. */
	do {
		domain = citadel_task_domain(task);
		admitted = visit(CITADEL_VISIT_LIVE, domain);
	} while (domain != citadel_task_domain(task));
	return admitted ? domain : NULL;
}

/* For a domain that the caller holds a reference to. Returns false if it is changing. */
bool citadel_visit_opened(struct citadel_domain *domain)
{
	return visit(CITADEL_VISIT_OPENED, domain);
}

static void interrupt_visitors(const struct citadel_domain *domain)
{
	struct task_struct *leader, *task;

	guard(rcu)();
	for_each_process_thread(leader, task)
		for (int i = 0; i < CITADEL_VISITS; i++)
			/* One that is missed is found on the next round. */
			if (data_race(citadel_task(task)->visits[i].counter) == &domain->visitors)
				set_notify_signal(task);
}

/*
 * Returns whether there are any, and has those that sleep restart their calls.
 * Whoever came before an exec may go on to read the process as it is now.
 */
bool citadel_hurry_visitors(const struct citadel_domain *domain)
{
	bool found = false;

	for (; domain; domain = domain->before) {
		if (atomic_read(&domain->visitors)) {
			interrupt_visitors(domain);
			found = true;
		}
	}
	return found;
}

/* Bars visitors until the system call returns. Returns false if some will not go. */
bool citadel_close_to_visitors(void)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(CITADEL_PARK_WAIT_MS);
	struct citadel_domain *domain = citadel_current_domain();

	if (citadel_task(current)->visits[CITADEL_VISIT_CLOSED].domain != domain &&
	    !hold(CITADEL_VISIT_CLOSED, domain, &domain->closed))
		return false;
	while (citadel_hurry_visitors(domain)) {
		if (time_after(jiffies, deadline) || fatal_signal_pending(current))
			return false;
		schedule_timeout_killable(1);
	}
	return true;
}

/* @new has just replaced @old in an exec. */
void citadel_pass_on_visitors(struct citadel_domain *old, struct citadel_domain *new)
{
	/* Pairs with the count in hold(), after which a visitor looks for a new domain. */
	smp_mb();
	while (old && !atomic_read(&old->visitors))
		old = old->before;
	if (old)
		refcount_inc(&old->users);
	new->before = old;
}
