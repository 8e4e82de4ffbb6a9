// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - What the ids of a task come to
 */

#include <linux/once.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/siphash.h>

#include "state/task.h"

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

/*
 * The task is changing its user ids by a system call. A setuid program that only
 * goes back to its caller's real id keeps the caller's account.
 */
void citadel_update_account(struct cred *new, const struct cred *old)
{
	bool privileged = old->user_ns == &init_user_ns &&
			  cap_raised(old->cap_effective, CAP_SETUID);

	if (uid_eq(citadel_cred(old)->account, GLOBAL_ROOT_UID) ||
	    (uid_eq(new->uid, GLOBAL_ROOT_UID) && uid_eq(new->euid, GLOBAL_ROOT_UID)) ||
	    (privileged && !uid_eq(new->uid, old->uid)))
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
