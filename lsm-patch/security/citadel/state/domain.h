/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Domains: the security state that the tasks of an address space share
 */

#ifndef _SECURITY_CITADEL_STATE_DOMAIN_H
#define _SECURITY_CITADEL_STATE_DOMAIN_H

#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/uidgid_types.h>

struct citadel_label;
struct citadel_output;

/**
 * struct citadel_domain - The label and the privileges of one address space
 * @label: its label. This changes only while every other task of the domain is
 *	parked and it has no visitors, so its own tasks read it with no lock
 * @first_label: the label that it, or an ancestor, last took on while it had none
 * @first_user: the effective user at that moment
 * @program: the id of the named program that it was loaded from, or 0
 * @output: what `output` means for it. Set at most once, and holds a reference
 * @stripped: it has given up the dangerous privileges
 * @frozen: it has given up all privileges
 * @watched: it is under a seccomp filter that has a listener
 * @followed: it has used userfaultfd, which can follow a fork but not an exec
 * @token: the number of the token that it presented, or 0
 * @held: the delegations that it was given, under delegation_lock
 * @given: the delegations that it can still take back, under delegation_lock
 * @last_given: the number of the last one that it gave
 * @was_given: it has been given one at some time
 * @is_monitor: it holds the link
 * @is_worker: it is a worker of the gateway, and holds secrets that its label does not protect
 * @lent: it may have lent pages that the kernel will read or write later
 * @walked: files that it has come to in labelling trees, for showing progress
 * @changing: set by the one task that is changing the label
 * @visitors: tasks from outside that are looking in
 * @closed: execs under way that bar new visitors
 * @before: an earlier domain of this process that still had visitors. Holds a reference
 * @users: one for each task, visit, open file in /proc/PID and later domain
 * @rcu: it is freed after a grace period, since other tasks find it under RCU
 *
 * Every task has a domain. CLONE_VM shares it, and fork and exec copy it. Unlike
 * the mm, it stays with a task that has exited. A copy inherits the members up to
 * @followed. Those from @token to @was_given go on across an exec, but only for
 * the process that the domain was made for. The flags only ever go from false to true.
 */
struct citadel_domain {
	const struct citadel_label *label;
	const struct citadel_label *first_label;
	kuid_t first_user;
	u64 program;
	struct citadel_output *output;
	bool stripped;
	bool frozen;
	bool watched;
	bool followed;

	u32 token;
	struct hlist_head held, given;
	u64 last_given;
	bool was_given;

	bool is_monitor;
	bool is_worker;
	bool lent;
	atomic_long_t walked;
	atomic_t changing;
	atomic_t visitors;
	atomic_t closed;
	struct citadel_domain *before;
	refcount_t users;
	struct rcu_head rcu;
};

struct citadel_domain *citadel_domain_copy(const struct citadel_domain *domain);
void citadel_domain_put(struct citadel_domain *domain);
const char *citadel_why_not_control(const struct citadel_domain *by,
				    const struct citadel_domain *target);

struct citadel_domain *citadel_visit_task(const struct task_struct *task);
bool citadel_visit_opened(struct citadel_domain *domain);
void citadel_end_visits(void);
bool citadel_hurry_visitors(const struct citadel_domain *domain);
bool citadel_close_to_visitors(void);
void citadel_pass_on_visitors(struct citadel_domain *old, struct citadel_domain *new);

#endif /* _SECURITY_CITADEL_STATE_DOMAIN_H */
