// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Files in /proc
 *
 * Those in /proc/PID have the label that their process has at the moment of each use.
 */

#include <linux/ctype.h>
#include <linux/nsproxy.h>
#include <linux/pid.h>
#include <linux/proc_fs.h>

#include "decide/defer.h"
#include "decide/file.h"
#include "state/file.h"
#include "state/socket.h"

static bool is_named(const struct dentry *dentry, const char *name)
{
	return dentry && !strcmp(dentry->d_name.name, name);
}

/* That a process exists is no secret, and service managers need to know its cgroup. */
static bool is_public(const struct dentry *dentry)
{
	if (!dentry)
		return false;
	if (!d_is_dir(dentry))
		return is_named(dentry, "cgroup");
	return is_named(dentry, "task") || isdigit(dentry->d_name.name[0]);
}

/*
 * These belong to a namespace or a session, and show through its other processes.
 * So do the maps of ids, which hook_ns_access() judges.
 */
static bool is_shared(const struct dentry *dentry)
{
	return is_named(dentry, "autogroup") || is_named(dentry, "timens_offsets");
}

static int check_domain(const struct citadel_use *use, const struct citadel_domain *domain,
			unsigned long operations)
{
	struct citadel_object object = {
		.label = READ_ONCE(domain->label),
		.dentry = use->dentry,
		.mnt = use->mnt,
		.manner = operations & CITADEL_WRITE ? use->manner : CITADEL_QUIET,
	};
	const char *reason;

	if (use->content && is_named(use->dentry, "mem")) {
		reason = citadel_why_not_control(citadel_current_domain(), domain);
		return reason ? citadel_refuse(&object, -EACCES, reason) : 0;
	}
	if (operations & CITADEL_WRITE && is_shared(use->dentry))
		return citadel_check(&object, operations) ?:
		       citadel_check_label(NULL, "the settings of a namespace", CITADEL_WRITE);
	return citadel_check(&object, operations);
}

/* Returns a reference to the domain of the process, NULL if it is gone, or an ERR_PTR(). */
static struct citadel_domain *get_domain(const struct inode *inode, bool visit)
{
	struct citadel_domain *domain;
	struct task_struct *task;

	guard(rcu)();
	task = pid_task(proc_inode_pid(inode), PIDTYPE_PID);
	if (!task)
		return NULL;
	do {
		domain = visit ? citadel_visit_task(task) : citadel_task_domain(task);
		if (!domain)
			return ERR_PTR(citadel_defer_briefly());
	} while (!refcount_inc_not_zero(&domain->users));
	return domain;
}

int citadel_check_proc(const struct citadel_use *use, unsigned long operations)
{
	struct citadel_domain *opened = use->file ? citadel_file(use->file)->domain : NULL;
	struct citadel_domain *domain;
	int err;

	if (!(operations & CITADEL_WRITE) && is_public(use->dentry))
		return 0;

	/* Passing through is no visit, or anyone could linger on the way to elsewhere. */
	domain = get_domain(use->inode, operations != CITADEL_LOOKUP);
	if (IS_ERR(domain))
		return PTR_ERR(domain);
	err = domain ? check_domain(use, domain, operations) : 0;
	if (!err && opened && opened != domain)
		err = citadel_visit_opened(opened) ? check_domain(use, opened, operations) :
						     citadel_defer_briefly();
	citadel_domain_put(domain);
	return err;
}

/*
 * Some settings in /proc/sys/net have the label of the task's network. They are listed,
 * since others there have turned out to be shared with the whole machine.
 */
const struct citadel_label *citadel_setting_label(const struct citadel_use *use)
{
#ifdef CONFIG_SYSCTL
	static const char *const names[] = {
		"disable_ipv6", "ip_local_port_range", "ip_unprivileged_port_start",
		"ping_group_range", "somaxconn",
	};
	const struct net *net = current->nsproxy ? current->nsproxy->net_ns : &init_net;

	if (use->dentry && proc_inode_sysctl_set(use->inode) == &net->sysctls &&
	    match_string(names, ARRAY_SIZE(names), use->dentry->d_name.name) >= 0)
		return citadel_net_label(net);
#endif
	return NULL;
}
