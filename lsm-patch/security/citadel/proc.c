// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Files in /proc/PID
 *
 * They have the label that their process has at the moment of each use.
 */

#include <linux/ctype.h>
#include <linux/pid.h>
#include <linux/proc_fs.h>

#include "defer.h"
#include "file.h"
#include "proc.h"
#include "process.h"
#include "visit.h"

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

/* These belong to a namespace or a session, and show through its other processes. */
static bool is_shared(const struct dentry *dentry)
{
	static const char *const names[] = {
		"autogroup", "gid_map", "projid_map", "setgroups", "timens_offsets", "uid_map",
	};

	return dentry && match_string(names, ARRAY_SIZE(names), dentry->d_name.name) >= 0;
}

static int check_space(const struct citadel_use *use, const struct citadel_space *space,
		       unsigned long operations)
{
	struct citadel_object object = {
		.label = READ_ONCE(space->label),
		.dentry = use->dentry,
		.mnt = use->mnt,
		.manner = operations & CITADEL_WRITE ? use->manner : CITADEL_QUIET,
	};
	const char *reason;

	if (use->content && is_named(use->dentry, "mem")) {
		reason = citadel_why_not_control(citadel_current_space(), space);
		return reason ? citadel_refuse(&object, -EACCES, reason) : 0;
	}
	if (operations & CITADEL_WRITE && is_shared(use->dentry))
		return citadel_check(&object, operations) ?:
		       citadel_check_label(NULL, "the settings of a namespace", CITADEL_WRITE);
	return citadel_check(&object, operations);
}

/* Returns a reference to the space of the process, NULL if it is gone, or an ERR_PTR(). */
static struct citadel_space *get_space(const struct inode *inode, bool visit)
{
	struct citadel_space *space;
	struct task_struct *task;

	guard(rcu)();
	task = pid_task(proc_inode_pid(inode), PIDTYPE_PID);
	if (!task)
		return NULL;
	do {
		space = visit ? citadel_visit_task(task) : citadel_task_space(task);
		if (!space)
			return ERR_PTR(citadel_defer_briefly());
	} while (!refcount_inc_not_zero(&space->users));
	return space;
}

int citadel_check_proc(const struct citadel_use *use, unsigned long operations)
{
	struct citadel_space *opened = use->file ? citadel_file(use->file)->space : NULL;
	struct citadel_space *space;
	int err;

	if (!(operations & CITADEL_WRITE) && is_public(use->dentry))
		return 0;

	/* Passing through is no visit, or anyone could linger on the way to elsewhere. */
	space = get_space(use->inode, operations != CITADEL_LOOKUP);
	if (IS_ERR(space))
		return PTR_ERR(space);
	err = space ? check_space(use, space, operations) : 0;
	if (!err && opened && opened != space)
		err = citadel_visit_opened(opened) ? check_space(use, opened, operations) :
						     citadel_defer_briefly();
	citadel_space_put(space);
	return err;
}
