/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - What is kept for each task and its credentials
 */

#ifndef _SECURITY_CITADEL_STATE_TASK_H
#define _SECURITY_CITADEL_STATE_TASK_H

#include <linux/cleanup.h>
#include <linux/cred.h>
#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/user_namespace.h>

#include "state/blobs.h"
#include "state/domain.h"
#include "state/question.h"

struct citadel_plan;

/* A task_work, and whether it is queued. */
struct citadel_work {
	struct callback_head head;
	bool queued;
};

enum citadel_visit_slot {
	CITADEL_VISIT_LIVE,	/* the domain that a process has now */
	CITADEL_VISIT_OPENED,	/* the one that it had when a file in /proc was opened */
	CITADEL_VISIT_CLOSED,	/* the task's own, closed while an exec taints it */
	CITADEL_VISITS,
};

/**
 * struct citadel_recent - The reservations that a task has lately used
 * @subject: all of them are for this subject
 * @epoch: and of this epoch
 * @renames: the value of rename_lock when the destinations of @files were found
 * @files: open files, each in the slot that its serial picks
 * @files.serial: the open file's
 * @files.label: the label that its inode had
 * @files.untried: MAY_READ and MAY_WRITE, less those that were allowed
 * @peers: the last port that it answered on, and the last address that it sent to
 * @peers.address: the address, which the first does not use
 * @peers.port: the port, or 0 if the slot is empty
 *
 * Only the task itself uses it. decide/recent.h says when an entry holds.
 */
struct citadel_recent {
	struct citadel_subject subject;
	unsigned long epoch;
	unsigned int renames;
	struct citadel_recent_file {
		u64 serial;
		const struct citadel_label *label;
		int untried;
	} files[CITADEL_RECENT_FILES];
	struct citadel_recent_peer {
		struct in6_addr address;
		u32 port;
	} peers[2];
};

/**
 * struct citadel_task - Citadel's part of a task
 * @domain: its domain, with a reference. Other tasks read this under RCU
 * @next_domain: during an exec, the domain to come. Holds a reference
 * @proposed: while a label change is being weighed, the domain that it would lead to
 * @internal: Citadel itself is at work in this task, and is not to be checked
 * @guest: its process shares a domain that was made for another, as a vfork child does
 * @refused: it has been refused something since hook_task_withheld() last looked
 * @plan: while flows are being reserved, where the checks leave their questions
 * @recent: the reservations that it has lately used
 * @deferral: runs on the way out of the kernel: see decide/defer.c
 * @deferred: the question that @deferral is to ask
 * @deferred_call: what @deferral is to call, if there is no question
 * @failure: why @deferred could not be answered, or NULL
 * @failure_expires: when to stop believing @failure, in jiffies
 * @giving_up: @failure settles the rest of this system call
 * @unanswered: why the monitor could not be asked about @proposed, or 0
 * @turn: the time of the metered turn that it has booked, or 0
 * @copying: makes private copies of its open files: see change/private_copy.c
 * @to_copy: an open file that a check wants copied. It is only ever compared
 * @parking: parks the task while its domain's label changes. Under park_lock
 * @parked: it is parked now. Under park_lock
 * @in_vfork: it waits for a vfork child, and so counts as parked. Under park_lock
 * @vfork_parent: the task that waits for it, valid while its vfork_done is set
 * @leaving: ends @visits when the system call returns
 * @visits: the domains that this system call is looking into
 * @visits.domain: the domain, with a reference
 * @visits.counter: the count in the domain that it has added one to, if any
 * @creation: the last answer about making a file
 * @creation.subject: the label that the task had
 * @creation.directory: the label of the directory
 * @creation.label: the label that the new file is to get
 * @reply: the encoded Reply that is waiting to be read from /dev/citadel
 *
 * Only the task itself touches a member, unless a lock is named above. A label change
 * also reads @vfork_parent under task_lock(), and @visits.counter with no lock.
 */
struct citadel_task {
	struct citadel_domain __rcu *domain;
	struct citadel_domain *next_domain;
	struct citadel_domain *proposed;
	bool internal;
	bool guest;
	bool refused;
	struct citadel_plan *plan;

	struct citadel_recent recent;

	struct citadel_work deferral;
	struct citadel_question deferred;
	void (*deferred_call)(void);
	const char *failure;
	unsigned long failure_expires;
	bool giving_up;
	int unanswered;
	ktime_t turn;

	struct citadel_work copying;
	const struct file *to_copy;

	struct citadel_work parking;
	bool parked;
	bool in_vfork;
	struct task_struct *vfork_parent;

	struct citadel_work leaving;
	struct citadel_visit {
		struct citadel_domain *domain;
		atomic_t *counter;
	} visits[CITADEL_VISITS];

	struct {
		const struct citadel_label *subject, *directory, *label;
	} creation;

	struct citadel_buffer reply;
};

/**
 * struct citadel_cred - Citadel's part of a set of credentials
 * @groups: a keyed hash of the groups, or 0 until it is needed. Any task may fill it in
 * @account: whose limits it counts against, unless that is root
 * @stacked: overlayfs uses these credentials on its layers
 * @floor: the floor of that overlay: see citadel_floor()
 * @copying: overlayfs is copying up a file with them
 * @copy_label: the label of that file
 *
 * But for @groups, it is written only before the credentials are put to use.
 */
struct citadel_cred {
	u64 groups;
	kuid_t account;
	bool stacked;
	bool copying;
	const struct citadel_label *floor;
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

static inline struct citadel_domain *citadel_current_domain(void)
{
	return rcu_dereference_protected(citadel_task(current)->domain, true);
}

static inline const struct citadel_label *citadel_current_label(void)
{
	return citadel_current_domain()->label;
}

/* The caller holds the RCU read lock. */
static inline struct citadel_domain *citadel_task_domain(const struct task_struct *task)
{
	return rcu_dereference(citadel_task(task)->domain);
}

static inline const struct citadel_label *citadel_task_label(const struct task_struct *task)
{
	guard(rcu)();
	return READ_ONCE(citadel_task_domain(task)->label);
}

/* The domain as which the current task is judged once it is off the fast path. */
static inline struct citadel_domain *citadel_acting_domain(void)
{
	const struct citadel_task *task = citadel_task(current);

	if (unlikely(current->in_execve && task->next_domain))
		return task->next_domain;
	return task->proposed ?: citadel_current_domain();
}

static inline void citadel_set_label(struct citadel_domain *domain,
				     const struct citadel_label *label)
{
	if (!domain->label) {
		WRITE_ONCE(domain->first_label, label);
		WRITE_ONCE(domain->first_user, current_real_cred()->euid);
	}
	/* Pairs with citadel_serve_describe_process(). */
	smp_store_release(&domain->label, label);
}

static inline bool citadel_is_stacked(void)
{
	return citadel_cred(current_cred())->stacked;
}

/* guard(citadel_internal)() exempts what the task does in that scope from all checks. */
DEFINE_LOCK_GUARD_0(citadel_internal,
		    _T->was = citadel_task(current)->internal;
		    citadel_task(current)->internal = true,
		    citadel_task(current)->internal = _T->was,
		    bool was)

u64 citadel_hash_groups(const struct cred *cred);
kuid_t citadel_current_account(void);
void citadel_update_account(struct cred *new, const struct cred *old);
bool citadel_is_traced(struct task_struct *task);

/* A program counts only while nobody can control it. */
static inline u64 citadel_current_program(const struct citadel_domain *domain,
					  const struct cred *cred)
{
	if (!domain->program || cred->user_ns != &init_user_ns || current->ptrace ||
	    READ_ONCE(domain->watched))
		return 0;
	return domain->program;
}

/**
 * citadel_current_subject() - Describe the current task as a policy sees it
 *
 * It goes by the task's own ids, not by any that the kernel has taken on for a
 * while. Subjects are made only here and are compared only whole, so that no
 * cache can overlook a member.
 *
 * Context: Any. It may fill in the hash of the groups.
 * Return: the subject.
 */
static inline struct citadel_subject citadel_current_subject(void)
{
	const struct cred *cred = current_real_cred();
	u64 groups = READ_ONCE(citadel_cred(cred)->groups) ?: citadel_hash_groups(cred);
	const struct citadel_domain *domain = citadel_acting_domain();

	return (struct citadel_subject){
		.label = domain->label,
		.program = citadel_current_program(domain, cred),
		.groups = groups,
		.uid = cred->euid,
		.gid = cred->egid,
		.token = READ_ONCE(domain->token),
		.frozen = READ_ONCE(domain->frozen),
	};
}

#endif /* _SECURITY_CITADEL_STATE_TASK_H */
