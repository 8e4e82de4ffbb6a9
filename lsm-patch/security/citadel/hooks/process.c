// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for what one process does to another
 */

#include <linux/ptrace.h>

#include "decide/flow.h"
#include "hooks/hooks.h"

static int check_control(const struct citadel_domain *by, const struct citadel_domain *target,
			 bool quiet)
{
	const char *reason = citadel_why_not_control(by, target);

	return !reason ? 0 : citadel_refuse(&(struct citadel_object){
		.label = READ_ONCE(target->label),
		.name = "another process",
		.manner = quiet ? CITADEL_QUIET : CITADEL_PLAIN,
	}, -EPERM, reason);
}

/* The callers drop the error, so nothing here asks the monitor. */
static int hook_ptrace_access_check(struct task_struct *child, unsigned int mode)
{
	const struct citadel_domain *domain;

	guard(rcu)();
	domain = citadel_visit_task(child);
	if (!domain)
		return -EPERM;
	if (mode & PTRACE_MODE_ATTACH)
		return check_control(citadel_current_domain(), domain, mode & PTRACE_MODE_NOAUDIT);
	/* Among these is perf_event_open(), which can sample a stack. */
	if (mode & PTRACE_MODE_REALCREDS &&
	    (READ_ONCE(domain->is_monitor) || READ_ONCE(domain->is_worker)))
		return -EPERM;
	return citadel_allows(READ_ONCE(domain->label), CITADEL_READ) ? 0 : -EPERM;
}

static int hook_ptrace_traceme(struct task_struct *parent)
{
	const struct citadel_domain *domain;

	guard(rcu)();
	domain = citadel_visit_task(parent);
	return domain ? check_control(domain, citadel_current_domain(), true) : -EPERM;
}

static int check_task(const struct task_struct *task, unsigned long operations)
{
	const struct citadel_label *label = citadel_task_label(task);

	return citadel_allows(label, operations) ? 0 : citadel_check(&(struct citadel_object){
		.label = label,
		.name = "another process",
		.manner = operations == CITADEL_READ ? CITADEL_QUIET : CITADEL_PLAIN,
	}, operations);
}

static int hook_task_kill(struct task_struct *task, struct kernel_siginfo *info, int signal,
			  const struct cred *cred)
{
	/* With credentials it is sent by a driver, and from no process's context. */
	if (!signal || cred)
		return 0;
	/* SIGKILL tells its target nothing, and shutdown must work without a monitor. */
	if (signal == SIGKILL && !citadel_current_label())
		return 0;
	return check_task(task, CITADEL_WRITE);
}

/* A restart must come before any of several processes has had the signal. */
static int hook_task_prepare_kill(struct task_struct *task, int signal)
{
	return hook_task_kill(task, NULL, signal, NULL) == -ERESTARTNOINTR;
}

/* Anyone can see a process's ids, as the owner of /proc/PID. */
static int meter_ids(bool changed)
{
	return !changed ? 0 : citadel_meter_label(NULL, "the ids of a process");
}

/* The file system's ids show nowhere, and setting them cannot be restarted. */
static int hook_task_fix_setuid(struct cred *new, const struct cred *old, int flags)
{
	citadel_update_account(new, old);
	return meter_ids(!uid_eq(new->uid, old->uid) || !uid_eq(new->euid, old->euid));
}

static int hook_task_fix_setgid(struct cred *new, const struct cred *old, int flags)
{
	return meter_ids(!gid_eq(new->egid, old->egid));
}

static int hook_read_task(struct task_struct *task)
{
	return check_task(task, CITADEL_READ);
}

static int hook_write_task(struct task_struct *task)
{
	return check_task(task, CITADEL_WRITE);
}

static int hook_set_task_value(struct task_struct *task, int value)
{
	return hook_write_task(task);
}

static int hook_task_setrlimit(struct task_struct *task, unsigned int resource,
			       struct rlimit *limit)
{
	return hook_write_task(task);
}

static int hook_capget(const struct task_struct *task, kernel_cap_t *effective,
		       kernel_cap_t *inheritable, kernel_cap_t *permitted)
{
	return check_task(task, CITADEL_READ);
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(ptrace_access_check, hook_ptrace_access_check),
	LSM_HOOK_INIT(ptrace_traceme, hook_ptrace_traceme),
	LSM_HOOK_INIT(task_profile, hook_ptrace_access_check),
	LSM_HOOK_INIT(task_kill, hook_task_kill),
	LSM_HOOK_INIT(task_prepare_kill, hook_task_prepare_kill),
	LSM_HOOK_INIT(task_fix_setuid, hook_task_fix_setuid),
	LSM_HOOK_INIT(task_fix_setgid, hook_task_fix_setgid),
	LSM_HOOK_INIT(task_show, hook_read_task),
	LSM_HOOK_INIT(task_getscheduler, hook_read_task),
	LSM_HOOK_INIT(task_getioprio, hook_read_task),
	LSM_HOOK_INIT(capget, hook_capget),
	LSM_HOOK_INIT(task_setscheduler, hook_write_task),
	LSM_HOOK_INIT(task_movememory, hook_write_task),
	LSM_HOOK_INIT(task_setnice, hook_set_task_value),
	LSM_HOOK_INIT(task_setioprio, hook_set_task_value),
	LSM_HOOK_INIT(task_setrlimit, hook_task_setrlimit),
};

void __init citadel_add_process_hooks(void)
{
	citadel_add_hooks(hooks);
}
