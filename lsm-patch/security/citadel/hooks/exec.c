// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for exec
 *
 * From the moment that exec starts to read the program, the task is judged as
 * the domain that it is about to have. So a taint from the program falls on that
 * domain alone, and not on a vfork parent or on a process whose exec fails.
 */

#include <linux/binfmts.h>
#include <linux/personality.h>
#include <linux/sched/coredump.h>

#include "change/private_copy.h"
#include "change/process.h"
#include "decide/flow.h"
#include "decide/refusal.h"
#include "hooks/hooks.h"
#include "state/delegation.h"
#include "state/named_file.h"

static int hook_bprm_creds_for_exec(struct linux_binprm *bprm)
{
	struct citadel_task *task = citadel_task(current);

	/* One that is left over is from an exec that failed. */
	citadel_domain_put(task->next_domain);
	task->next_domain = citadel_domain_copy(citadel_current_domain());
	if (!task->next_domain)
		return -ENOMEM;
	task->next_domain->program = 0;
	task->next_domain->followed = false;
	if (!task->guest)
		task->next_domain->token = READ_ONCE(citadel_current_domain()->token);
	return 0;
}

/* @file is the ELF file that will run, after any interpreter lines. */
static int hook_bprm_creds_from_file(struct linux_binprm *bprm, const struct file *file)
{
	struct citadel_domain *next = citadel_task(current)->next_domain;
	const char *obstacle = citadel_why_merged(bprm->mm);
	int err;

	if (bprm->unsafe & LSM_UNSAFE_SHARE)
		obstacle = "it shares its working directory with another process";
	if (obstacle && next->label != citadel_current_label())
		return citadel_refuse(&(struct citadel_object){ .name = "a labelled program" },
				      -EACCES, obstacle);

	if (bprm->unsafe & (LSM_UNSAFE_PTRACE | LSM_UNSAFE_SHARE) ||
	    current_user_ns() != &init_user_ns)
		return 0;
	err = citadel_find_program(bprm->file, &next->program);
	if (next->program) {
		bprm->secureexec = 1;
		bprm->interp_flags |= BINPRM_FLAGS_ENFORCE_NONDUMP;
		bprm->per_clear |= PER_CLEAR_ON_SETID;
	}
	return err;
}

/* Called with exec_update_lock held, so that a visitor sees a domain with its own mm. */
static void hook_bprm_committing_creds(const struct linux_binprm *bprm)
{
	struct citadel_task *task = citadel_task(current);
	struct citadel_domain *old = rcu_replace_pointer(task->domain, task->next_domain, true);

	citadel_pass_on_visitors(old, task->next_domain);
	if (!task->guest)
		citadel_move_delegations(old, task->next_domain);
	task->guest = false;
	task->next_domain = NULL;
	if (old->label != citadel_current_label()) {
		citadel_record_change(old->label, citadel_current_label());
		citadel_copy_descriptors_soon();
	}
	citadel_domain_put(old);
}

static void hook_bprm_committed_creds(const struct linux_binprm *bprm)
{
	/* Whatever fs.suid_dumpable says. */
	if (citadel_current_domain()->program)
		set_dumpable(current->mm, SUID_DUMP_DISABLE);
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(bprm_creds_for_exec, hook_bprm_creds_for_exec),
	LSM_HOOK_INIT(bprm_creds_from_file, hook_bprm_creds_from_file),
	LSM_HOOK_INIT(bprm_committing_creds, hook_bprm_committing_creds),
	LSM_HOOK_INIT(bprm_committed_creds, hook_bprm_committed_creds),
};

void __init citadel_add_exec_hooks(void)
{
	citadel_add_hooks(hooks);
}
