// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for the lives of tasks and credentials
 */

#include <linux/sched.h>
#include <linux/slab.h>

#include "decide/flow.h"
#include "hooks/hooks.h"
#include "state/task.h"

/* The first task's, and so that of all kernel threads. */
static struct citadel_domain init_domain = { .users = REFCOUNT_INIT(2) };

static int hook_task_alloc(struct task_struct *child, unsigned long clone_flags)
{
	struct citadel_domain *domain = citadel_current_domain();

	if (clone_flags & CLONE_VM) {
		refcount_inc(&domain->users);
		citadel_task(child)->guest = citadel_task(current)->guest ||
					     !(clone_flags & CLONE_THREAD);
		if (clone_flags & CLONE_VFORK)
			citadel_task(child)->vfork_parent = current;
	} else {
		domain = citadel_domain_copy(domain);
		if (!domain)
			return -ENOMEM;
	}
	RCU_INIT_POINTER(citadel_task(child)->domain, domain);
	return 0;
}

static void hook_task_free(struct task_struct *dead)
{
	struct citadel_task *task = citadel_task(dead);

	citadel_domain_put(rcu_dereference_protected(task->domain, true));
	citadel_domain_put(task->next_domain);
	kvfree(task->reply.data);
}

static int hook_task_lend(enum lsm_lend_type type)
{
	struct citadel_domain *domain = citadel_current_domain();

	/* The errors of a kernel without these, so that programs fall back. */
	if (domain->label)
		return type == LSM_LEND_SECCOMP_NOTIFY || type == LSM_LEND_KSM ? -EINVAL : -ENOSYS;

	/* Its mm says so, for as long as it matters. */
	if (type == LSM_LEND_KSM)
		return 0;
	if (type == LSM_LEND_SECCOMP_NOTIFY)
		WRITE_ONCE(domain->watched, true);
	else if (type == LSM_LEND_USERFAULTFD)
		WRITE_ONCE(domain->followed, true);
	else if (!READ_ONCE(domain->lent))
		WRITE_ONCE(domain->lent, true);
	return 0;
}

static void hook_cred_stacked(struct cred *cred)
{
	citadel_cred(cred)->stacked = true;
	citadel_cred(cred)->floor = citadel_secret_label();
}

/* Overlayfs derives the credentials that it makes files with from its own. */
static void hook_cred_transfer(struct cred *new, const struct cred *old)
{
	citadel_cred(new)->stacked = citadel_cred(old)->stacked;
	citadel_cred(new)->floor = citadel_cred(old)->floor;
	citadel_cred(new)->account = citadel_cred(old)->account;
}

static int hook_cred_prepare(struct cred *new, const struct cred *old, gfp_t gfp)
{
	hook_cred_transfer(new, old);
	return 0;
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(task_alloc, hook_task_alloc),
	LSM_HOOK_INIT(task_free, hook_task_free),
	LSM_HOOK_INIT(task_lend, hook_task_lend),
	LSM_HOOK_INIT(cred_stacked, hook_cred_stacked),
	LSM_HOOK_INIT(cred_prepare, hook_cred_prepare),
	LSM_HOOK_INIT(cred_transfer, hook_cred_transfer),
};

void __init citadel_add_task_hooks(void)
{
	RCU_INIT_POINTER(citadel_task(current)->domain, &init_domain);
	citadel_add_hooks(hooks);
}
