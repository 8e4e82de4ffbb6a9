/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Tasks, their address spaces and their credentials
 */

#ifndef _SECURITY_CITADEL_TASK_H
#define _SECURITY_CITADEL_TASK_H

#include <linux/cleanup.h>
#include <linux/cred.h>
#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/user_namespace.h>

#include "question.h"
#include "setup.h"

struct citadel_output;
struct citadel_plan;

/*
 * What is known of one address space. Every task has one: CLONE_VM shares it,
 * and fork and exec copy it. Unlike the mm, it stays with a task that has exited.
 */
struct citadel_space {
	/* Changes only while every other task here is parked: see change.c. */
	const struct citadel_label *label;
	/* The label that it, or an ancestor, last took on while it had none; and as whom. */
	const struct citadel_label *first_label;
	kuid_t first_user;
	/* The id of the program anchor that it was loaded from, or 0. */
	u64 program;
	/* Set at most once. Holds a reference. */
	struct citadel_output *output;
	/* Has given up the dangerous privileges. */
	bool stripped;
	/* Has given up all privileges. */
	bool frozen;
	/* Is under a seccomp filter that has a listener. */
	bool watched;
	/* Has used userfaultfd, which can follow a fork but not an exec. */
	bool followed;

	/* These go on across an exec by the process that the space was made for. */
	u32 token;
	/* See delegation.c for the lock. */
	struct hlist_head held, given;
	u64 last_given;
	bool was_given;

	/* No copy inherits the rest. */
	bool is_monitor;
	/* May have lent pages that the kernel will read or write later. */
	bool lent;
	/* Files that its walks have come to, so that it can show progress. */
	atomic_long_t walked;
	/* Set by the one task that is changing the label. */
	atomic_t changing;
	/* Tasks from outside that are looking in, and what bars more: see visit.c. */
	atomic_t visitors;
	atomic_t closed;
	/* An earlier space of this process that still had visitors. Holds a reference. */
	struct citadel_space *before;
	refcount_t users;
	struct rcu_head rcu;
};

/* A task_work, and whether it is queued. */
struct citadel_work {
	struct callback_head head;
	bool queued;
};

enum citadel_visit_slot {
	CITADEL_VISIT_LIVE,	/* the space that a process has now */
	CITADEL_VISIT_OPENED,	/* the one that it had when a file in /proc was opened */
	CITADEL_VISIT_CLOSED,	/* the task's own, closed while an exec taints it */
	CITADEL_VISITS,
};

/* What a task has lately used by a ruling: see recent.h. */
struct citadel_recent {
	/* All were judged for this subject, in this era; and files after so many renames. */
	struct citadel_subject subject;
	unsigned long era;
	unsigned int renames;
	struct citadel_recent_file {
		u64 serial;
		const struct citadel_label *label;
		/* MAY_READ and MAY_WRITE, less those that were allowed. */
		int untried;
	} files[CITADEL_RECENT_FILES];
	/* The last port that it answered on, and the last address that it sent to. */
	struct citadel_recent_peer {
		struct in6_addr address;
		u32 port;
	} peers[2];
};

/* Only the task itself touches this, unless a comment says otherwise. */
struct citadel_task {
	/* Others read it under RCU. Holds a reference. */
	struct citadel_space __rcu *space;
	/* During an exec, the space to come. Holds a reference. */
	struct citadel_space *next_space;
	/* While a label change is being weighed, what it would lead to. */
	struct citadel_space *proposed;
	/* Citadel itself is at work in this task, and is not to be checked. */
	bool internal;
	/* Its process shares a space that was made for another, as a vfork child does. */
	bool guest;
	/* It has been refused something since hook_task_withheld() last looked. */
	bool refused;
	/* While flows are being reserved, where the checks leave their questions. */
	struct citadel_plan *plan;

	struct citadel_recent recent;

	/* A question that is put off until the way out of the kernel: see defer.c. */
	struct citadel_work deferral;
	struct citadel_question deferred;
	void (*deferred_call)(void);
	const char *failure;
	unsigned long failure_expires;
	bool giving_up;
	/* Why the monitor could not be asked about a proposed label, or 0. */
	int unanswered;

	/* The time of the turn that it has booked, or 0: see meter.c. */
	ktime_t turn;

	/* For descriptor.c. The file is only ever compared, and holds no reference. */
	struct citadel_work copying;
	const struct file *to_copy;

	/* The task that is changing this space's label also uses these. */
	struct citadel_work parking;
	bool parked;
	bool in_vfork;
	struct task_struct *vfork_parent;

	/* Spaces that this system call is looking into. Each holds a reference. */
	struct citadel_work leaving;
	struct citadel_visit {
		struct citadel_space *space;
		/* What it has added one to, if anything. */
		atomic_t *counter;
	} visits[CITADEL_VISITS];

	/* The last label granted for a new object, and for whom in what. */
	struct {
		const struct citadel_label *subject, *directory, *label;
	} creation;

	/* The encoded Reply that is waiting to be read from /dev/citadel. */
	struct citadel_buffer reply;
};

struct citadel_cred {
	/* A hash of the groups, or 0 until it is needed. */
	u64 groups;
	/* Whose limits it counts against, unless that is root: see citadel_current_account(). */
	kuid_t account;
	/* Overlayfs uses these credentials on its layers. */
	bool stacked;
	/* It is copying up a file that has this label. */
	bool copying;
	const struct citadel_label *copy_label;
};

static inline struct citadel_task *citadel_task(const struct task_struct *task)
{
	return task->security + citadel_blob_sizes.lbs_task;
}

static inline struct citadel_cred *citadel_cred(const struct cred *cred)
{
	return cred->security + citadel_blob_sizes.lbs_cred;
}

static inline struct citadel_space *citadel_current_space(void)
{
	return rcu_dereference_protected(citadel_task(current)->space, true);
}

static inline const struct citadel_label *citadel_current_label(void)
{
	return citadel_current_space()->label;
}

/* The caller holds the RCU read lock. */
static inline struct citadel_space *citadel_task_space(const struct task_struct *task)
{
	return rcu_dereference(citadel_task(task)->space);
}

static inline const struct citadel_label *citadel_task_label(const struct task_struct *task)
{
	guard(rcu)();
	return READ_ONCE(citadel_task_space(task)->label);
}

/* The space as which the current task is judged once it is off the fast path. */
static inline struct citadel_space *citadel_acting_space(void)
{
	const struct citadel_task *task = citadel_task(current);

	if (unlikely(current->in_execve && task->next_space))
		return task->next_space;
	return task->proposed ?: citadel_current_space();
}

static inline void citadel_set_label(struct citadel_space *space, const struct citadel_label *label)
{
	if (!space->label) {
		WRITE_ONCE(space->first_label, label);
		WRITE_ONCE(space->first_user, current_real_cred()->euid);
	}
	/* Pairs with citadel_serve_describe_process(). */
	smp_store_release(&space->label, label);
}

static inline bool citadel_is_stacked(void)
{
	return citadel_cred(current_cred())->stacked;
}

DEFINE_LOCK_GUARD_0(citadel_internal,
		    _T->was = citadel_task(current)->internal;
		    citadel_task(current)->internal = true,
		    citadel_task(current)->internal = _T->was,
		    bool was)

struct citadel_space *citadel_space_copy(const struct citadel_space *space);
void citadel_space_put(struct citadel_space *space);
u64 citadel_hash_groups(const struct cred *cred);
kuid_t citadel_current_account(void);
void citadel_update_account(struct cred *new, const struct cred *old);
bool citadel_is_traced(struct task_struct *task);

/* A program counts only while nobody can control it. */
static inline u64 citadel_current_program(const struct citadel_space *space,
					  const struct cred *cred)
{
	if (!space->program || cred->user_ns != &init_user_ns || current->ptrace ||
	    READ_ONCE(space->watched))
		return 0;
	return space->program;
}

/* By the task's own ids, not by any that the kernel has taken on for a while. */
static inline void citadel_current_subject(struct citadel_subject *subject)
{
	const struct citadel_space *space = citadel_acting_space();
	const struct cred *cred = current_real_cred();

	subject->label = space->label;
	subject->program = citadel_current_program(space, cred);
	subject->uid = cred->euid;
	subject->gid = cred->egid;
	subject->token = READ_ONCE(space->token);
	subject->frozen = READ_ONCE(space->frozen);
	subject->groups = READ_ONCE(citadel_cred(cred)->groups) ?: citadel_hash_groups(cred);
}

/* Whether citadel_current_subject() would give @subject again. It may err towards no. */
static __always_inline bool citadel_is_current_subject(const struct citadel_subject *subject)
{
	const struct citadel_space *space = citadel_acting_space();
	const struct cred *cred = current_real_cred();

	return subject->label == space->label &&
	       subject->program == citadel_current_program(space, cred) &&
	       uid_eq(subject->uid, cred->euid) && gid_eq(subject->gid, cred->egid) &&
	       subject->token == READ_ONCE(space->token) &&
	       subject->frozen == READ_ONCE(space->frozen) &&
	       subject->groups == READ_ONCE(citadel_cred(cred)->groups);
}

#endif /* _SECURITY_CITADEL_TASK_H */
