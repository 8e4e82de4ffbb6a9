// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Tasks, their address spaces and their credentials
 */

#include <linux/once.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "delegation.h"
#include "output.h"
#include "task.h"

/* The first task's, and so that of all kernel threads. */
static struct citadel_space init_space = { .users = REFCOUNT_INIT(2) };

/* @space is the current task's, so its label cannot change meanwhile. */
struct citadel_space *citadel_space_copy(const struct citadel_space *space)
{
	struct citadel_space *copy = kzalloc(sizeof(*copy), GFP_KERNEL_ACCOUNT);

	if (!copy)
		return NULL;
	copy->label = space->label;
	copy->first_label = space->first_label;
	copy->first_user = space->first_user;
	copy->program = space->program;
	copy->output = citadel_output_get(citadel_space_output(space));
	copy->stripped = READ_ONCE(space->stripped);
	copy->frozen = READ_ONCE(space->frozen);
	copy->watched = READ_ONCE(space->watched);
	copy->followed = READ_ONCE(space->followed);
	refcount_set(&copy->users, 1);
	return copy;
}

static void free_space(struct rcu_head *head)
{
	struct citadel_space *space = container_of(head, struct citadel_space, rcu);

	citadel_drop_delegations(space);
	kfree(space);
}

void citadel_space_put(struct citadel_space *space)
{
	while (space && refcount_dec_and_test(&space->users)) {
		struct citadel_space *before = space->before;

		citadel_output_put(space->output);
		call_rcu(&space->rcu, free_space);
		space = before;
	}
}

u64 citadel_hash_groups(const struct cred *cred)
{
	const struct group_info *groups = cred->group_info;
	static siphash_key_t key;
	u64 hash;

	get_random_once(&key, sizeof(key));
	hash = siphash(groups->gid, groups->ngroups * sizeof(groups->gid[0]), &key) ?: 1;
	WRITE_ONCE(citadel_cred(cred)->groups, hash);
	return hash;
}

/*
 * Whose limits the task counts against: the user that root made it, or one of its
 * ancestors. So neither a user namespace nor a setuid file is a way to get more.
 */
kuid_t citadel_current_account(void)
{
	const struct cred *cred = current_real_cred();
	kuid_t account = citadel_cred(cred)->account;

	return uid_eq(account, GLOBAL_ROOT_UID) ? cred->euid : account;
}

/* The task is changing its user ids by a system call. */
void citadel_update_account(struct cred *new, const struct cred *old)
{
	if (uid_eq(citadel_cred(old)->account, GLOBAL_ROOT_UID) ||
	    uid_eq(new->euid, GLOBAL_ROOT_UID) ||
	    (old->user_ns == &init_user_ns && cap_raised(old->cap_effective, CAP_SETUID)))
		citadel_cred(new)->account = new->euid;
}

/* Has any thread of its process a tracer? */
bool citadel_is_traced(struct task_struct *task)
{
	struct task_struct *thread;

	guard(rcu)();
	for_each_thread(task, thread)
		if (READ_ONCE(thread->ptrace))
			return true;
	return false;
}

static int hook_task_alloc(struct task_struct *child, unsigned long clone_flags)
{
	struct citadel_space *space = citadel_current_space();

	if (clone_flags & CLONE_VM) {
		refcount_inc(&space->users);
		citadel_task(child)->guest = citadel_task(current)->guest ||
					     !(clone_flags & CLONE_THREAD);
		if (clone_flags & CLONE_VFORK)
			citadel_task(child)->vfork_parent = current;
	} else {
		space = citadel_space_copy(space);
		if (!space)
			return -ENOMEM;
	}
	RCU_INIT_POINTER(citadel_task(child)->space, space);
	return 0;
}

static void hook_task_free(struct task_struct *dead)
{
	struct citadel_task *task = citadel_task(dead);

	citadel_space_put(rcu_dereference_protected(task->space, true));
	citadel_space_put(task->next_space);
	kvfree(task->reply.data);
}

static int hook_task_lend(enum lsm_lend_type type)
{
	struct citadel_space *space = citadel_current_space();

	/* The errors of a kernel without these, so that programs fall back. */
	if (space->label)
		return type == LSM_LEND_SECCOMP_NOTIFY ? -EINVAL : -ENOSYS;

	if (type == LSM_LEND_SECCOMP_NOTIFY)
		WRITE_ONCE(space->watched, true);
	else if (type == LSM_LEND_USERFAULTFD)
		WRITE_ONCE(space->followed, true);
	else if (!READ_ONCE(space->lent))
		WRITE_ONCE(space->lent, true);
	return 0;
}

static void hook_cred_stacked(struct cred *cred)
{
	citadel_cred(cred)->stacked = true;
}

/* Overlayfs derives the credentials that it makes files with from its own. */
static void hook_cred_transfer(struct cred *new, const struct cred *old)
{
	citadel_cred(new)->stacked = citadel_cred(old)->stacked;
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
	RCU_INIT_POINTER(citadel_task(current)->space, &init_space);
	citadel_add_hooks(hooks);
}
