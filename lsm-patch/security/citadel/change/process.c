// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Changing the label of a process
 *
 * A hook runs before the data moves, so a thread that is inside a system call
 * may yet act on a check made under the old label. The task that changes a label
 * therefore first has every other task in the domain leave the kernel and park,
 * and waits for visitors to go. With everything still, it looks for whatever no
 * later check would see.
 */

#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/fs_struct.h>
#include <linux/iocontext.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/task_work.h>
#include <linux/userfaultfd_k.h>
#include <linux/wait_bit.h>

#include "change/private_copy.h"
#include "change/process.h"
#include "decide/file.h"
#include "decide/refusal.h"
#include "link/link.h"
#include "upcalls.h"

/* Orders parking and unparking against the count of who is parked. */
static DEFINE_SPINLOCK(park_lock);

/* Returns true, and counts the task as parked, while its domain is changing. */
static bool stay_parked(struct citadel_task *task, struct citadel_domain *domain)
{
	guard(spinlock)(&park_lock);
	/* A task that is exiting is waited for, so it must not wait in turn. */
	task->parked = atomic_read(&domain->changing) && !fatal_signal_pending(current) &&
		       !(current->flags & PF_EXITING);
	task->parking.queued = task->parked;
	return task->parked;
}

static void park(struct callback_head *head)
{
	struct citadel_domain *domain = citadel_current_domain();

	citadel_end_visits();
	while (stay_parked(citadel_task(current), domain))
		wait_var_event_killable(&domain->changing, !atomic_read(&domain->changing));
}

/* An exiting task counts until it has let go of everything. */
static bool is_on(struct task_struct *task, const struct citadel_domain *domain)
{
	return citadel_task_domain(task) == domain && !READ_ONCE(task->exit_state);
}

/* A vfork parent runs nothing until its child is done, and will park then. */
static void note_vfork_parent(struct task_struct *child)
{
	struct task_struct *parent = citadel_task(child)->vfork_parent;

	/* A parent that stops waiting clears vfork_done under this lock. */
	task_lock(child);
	if (parent && child->vfork_done)
		citadel_task(parent)->in_vfork = true;
	task_unlock(child);
}

static bool make_still(struct task_struct *other)
{
	struct citadel_task *task = citadel_task(other);
	bool in_vfork = task->in_vfork;

	task->in_vfork = false;
	if (!task->parking.queued) {
		init_task_work(&task->parking.head, park);
		task->parking.queued = !task_work_add(other, &task->parking.head, TWA_SIGNAL);
	}
	if (READ_ONCE(other->flags) & PF_EXITING)
		return false;
	return task->parked || in_vfork || task_is_stopped_or_traced(other);
}

static bool shares_io_context(struct task_struct *task)
{
	bool shared;

	task_lock(task);
	shared = task->io_context && atomic_read(&task->io_context->active_ref) > 1;
	task_unlock(task);
	return shared;
}

/* Returns NULL, or what could see into @task, in @domain, without any check. */
static const char *why_observed(struct task_struct *task, const struct citadel_domain *domain)
{
	if (READ_ONCE(task->ptrace))
		return "it is being traced";
	if (!list_empty(&task->ptraced))
		return "it is tracing another process";
	if (READ_ONCE(domain->watched))
		return "a seccomp listener is watching it";
	if (shares_io_context(task))
		return "it shares its I/O priority with another task";
#ifdef CONFIG_PERF_EVENTS
	if (READ_ONCE(task->perf_event_ctxp))
		return "perf events are watching it";
#endif
	return NULL;
}

/* How many of a domain's tasks use each descriptor table, working directory or mm. */
struct tally {
	struct {
		const void *table;
		int users;
	} rows[CITADEL_MAX_TASK_TABLES];
	bool full;
};

/* Keeps in each row how many of @table's @users have not been seen in the domain. */
static void count_user(struct tally *tally, const void *table, int users)
{
	for (int i = 0; i < ARRAY_SIZE(tally->rows); i++) {
		if (!tally->rows[i].table) {
			tally->rows[i].table = table;
			tally->rows[i].users = users;
		}
		if (tally->rows[i].table == table) {
			tally->rows[i].users--;
			return;
		}
	}
	tally->full = true;
}

static bool has_outsiders(const struct tally *tally)
{
	for (int i = 0; i < ARRAY_SIZE(tally->rows); i++)
		if (tally->rows[i].users > 0)
			return true;
	return false;
}

/* Another process with the same descriptors or working directory sees them change. */
static const char *why_exposed(const struct citadel_domain *domain)
{
	struct tally files = {}, directories = {}, memory = {};
	struct task_struct *leader, *task;

	for_each_process_thread(leader, task) {
		const char *reason;

		if (!is_on(task, domain))
			continue;
		reason = why_observed(task, domain);
		if (reason)
			return reason;
		task_lock(task);
		if (task->files)
			count_user(&files, task->files, atomic_read(&task->files->count));
		if (task->fs)
			count_user(&directories, task->fs, READ_ONCE(task->fs->users));
		if (task->mm)
			count_user(&memory, task->mm, atomic_read(&task->mm->mm_users));
		task_unlock(task);
	}
	if (files.full || directories.full)
		return "too many of its threads have descriptors or a directory of their own";
	if (has_outsiders(&files))
		return "it shares its descriptors with another process";
	if (has_outsiders(&directories))
		return "it shares its working directory with another process";
	if (has_outsiders(&memory))
		return "a driver or a kernel thread is using its memory";
	return NULL;
}

/* Returns whether all others are still, and if so sets @reason to any obstacle. */
static bool survey(struct citadel_domain *domain, const char **reason)
{
	bool still = !citadel_hurry_visitors(domain);
	struct task_struct *leader, *task;

	/* The usual case needs no walk over all tasks. */
	if (refcount_read(&domain->users) == 1 && atomic_read(&current->files->count) == 1 &&
	    READ_ONCE(current->fs->users) == 1 && atomic_read(&current->mm->mm_users) == 1) {
		*reason = why_observed(current, domain);
		return still;
	}

	guard(rcu)();
	guard(read_lock)(&tasklist_lock);
	guard(spinlock)(&park_lock);
	for_each_process_thread(leader, task)
		if (is_on(task, domain))
			note_vfork_parent(task);
	for_each_process_thread(leader, task)
		if (task != current && is_on(task, domain))
			still &= make_still(task);
	if (still)
		*reason = why_exposed(domain);
	return still;
}

static const char *stop_others(struct citadel_domain *domain)
{
	unsigned long deadline =
		jiffies + max(msecs_to_jiffies(CITADEL_PARK_WAIT_MS), citadel_wait_jiffies());
	const char *reason;

	while (!survey(domain, &reason)) {
		if (time_after(jiffies, deadline) || fatal_signal_pending(current))
			return "another thread, or a process looking in, did not leave the kernel";
		schedule_timeout_killable(1);
	}
	return reason;
}

/* Finds the next mapping of a file from *@address on. Returns false if there is none. */
static bool next_mapping(unsigned long *address, struct file **file, vm_flags_t *flags)
{
	VMA_ITERATOR(iterator, current->mm, *address);
	struct vm_area_struct *vma;

	mmap_read_lock(current->mm);
	for_each_vma(iterator, vma) {
		if (vma->vm_file || userfaultfd_armed(vma)) {
			*address = vma->vm_end;
			*file = userfaultfd_armed(vma) ? NULL : get_file(vma->vm_file);
			*flags = vma->vm_flags;
			break;
		}
	}
	mmap_read_unlock(current->mm);
	return vma;
}

/* Nothing else can map or unmap meanwhile, so the lock is not held while asking. */
static int check_mappings(const char **reason)
{
	int *unanswered = &citadel_task(current)->unanswered;
	unsigned long address = 0;
	struct file *file;
	vm_flags_t flags;

	while (next_mapping(&address, &file, &flags)) {
		/* A private mapping shows later writes to its file, so secrecy still counts. */
		unsigned long operations = flags & VM_MAYSHARE ? CITADEL_READ : CITADEL_LOOKUP;
		int err;

		if (!file) {
			*reason = "a userfaultfd handles its memory";
			return -EBUSY;
		}
		if (flags & VM_SHARED && flags & VM_WRITE)
			operations |= CITADEL_WRITE;
		*unanswered = 0;
		err = citadel_check_mapping(file, operations);
		fput(file);
		if (err == -ERESTARTNOINTR)
			return -ESTALE;
		if (err) {
			*reason = *unanswered ? citadel_ask_failure(*unanswered) :
				  "it has a mapping that the new label does not allow";
			return *unanswered ?: -EBUSY;
		}
	}
	return 0;
}

/* These can reach its memory later without holding any page now. */
static const char *why_never(const struct citadel_domain *domain)
{
	if (READ_ONCE(domain->is_monitor))
		return "it is the monitor";
	if (READ_ONCE(domain->lent) || READ_ONCE(domain->followed))
		return "it has used io_uring, AIO, vmsplice, MSG_ZEROCOPY or userfaultfd";
	return NULL;
}

static int check_change(struct citadel_domain *domain, const struct citadel_label *to,
			const char **reason)
{
	struct citadel_domain proposed = {
		.label = to,
		.program = domain->program,
		.output = domain->output,
		.frozen = READ_ONCE(domain->frozen),
		.token = READ_ONCE(domain->token),
	};
	int err;

	/* The first look spares the other threads a pointless interruption. */
	*reason = why_never(domain) ?: stop_others(domain) ?: why_never(domain) ?:
		  citadel_why_merged(current->mm) ?: citadel_why_lent();
	if (*reason)
		return -EBUSY;

	citadel_task(current)->proposed = &proposed;
	err = check_mappings(reason);
	citadel_task(current)->proposed = NULL;
	return err;
}

/**
 * citadel_change_label() - Change the label of the current task's domain
 * @from: the label that the monitor was asked about
 * @to: the label that it granted
 * @epoch: when it was asked
 * @reason: set if it fails, but for -ESTALE
 *
 * Context: Sleeps. The caller holds no lock.
 * Return: 0, -EBUSY, an error from citadel_ask(), or -ESTALE if the caller should
 * return to user space, where it can be parked, and then ask again.
 */
int citadel_change_label(const struct citadel_label *from, const struct citadel_label *to,
			 unsigned long epoch, const char **reason)
{
	struct citadel_domain *domain = citadel_current_domain();
	int err;

	if (from == to)
		return 0;
	citadel_learn_pair(to, NULL);
	citadel_learn_pair(to, from);

	if (atomic_cmpxchg(&domain->changing, 0, 1)) {
		schedule_timeout_killable(1);
		return -ESTALE;
	}
	err = domain->label == from ? check_change(domain, to, reason) : -ESTALE;
	if (!err && epoch != citadel_epoch())
		err = -ESTALE;
	if (!err) {
		citadel_move_lone_objects(from, to);
		citadel_set_label(domain, to);
		citadel_record_change(from, to);
		citadel_copy_descriptors_soon();
	}

	scoped_guard(spinlock, &park_lock)
		atomic_set_release(&domain->changing, 0);
	/* Pairs with the barrier in wait_var_event_killable(). */
	smp_mb();
	wake_up_var(&domain->changing);
	return err;
}

/**
 * citadel_taint_exec() - Give a label to the domain that the exec under way will lead to
 * @label: the label that the monitor granted
 * @reason: set if it fails
 *
 * Context: Sleeps, with cred_guard_mutex held.
 * Return: 0 or -EACCES.
 */
int citadel_taint_exec(const struct citadel_label *label, const char **reason)
{
	struct citadel_domain *next = citadel_task(current)->next_domain;

	/* Exec holds cred_guard_mutex, so no tracer can attach from now on. */
	*reason = why_observed(current, next);
	if (!*reason && !citadel_close_to_visitors())
		*reason = "another process is looking into it";
	if (*reason)
		return -EACCES;
	citadel_set_label(next, label);
	return 0;
}

/* Gives up the dangerous privileges, or @all, unless a tracee could still use them. */
int citadel_strip(bool all, const char **reason)
{
	struct citadel_domain *domain = citadel_current_domain();

	if (!(all ? domain->frozen : domain->stripped) && !list_empty(&current->ptraced)) {
		*reason = "it is tracing another process";
		return -EBUSY;
	}
	WRITE_ONCE(domain->stripped, true);
	if (all)
		WRITE_ONCE(domain->frozen, true);
	return 0;
}
