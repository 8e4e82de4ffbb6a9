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

static int check_space(const struct citadel_use *use, struct citadel_space *space,
		       unsigned long operations)
{
	struct citadel_object object = {
		.dentry = use->dentry,
		.mnt = use->mnt,
		.quiet = !(operations & CITADEL_WRITE),
	};
	const char *reason;

	if (!citadel_visit(space))
		return citadel_defer_briefly();
	object.label = READ_ONCE(space->label);

	if (use->content && is_named(use->dentry, "mem")) {
		reason = citadel_why_not_control(citadel_current_space(), space);
		return reason ? citadel_refuse(&object, -EACCES, reason) : 0;
	}
	return citadel_check(&object, operations);
}

/* Returns a reference to the space of the process behind @inode, or NULL if it is gone. */
static struct citadel_space *get_space(const struct inode *inode)
{
	struct citadel_space *space;
	struct task_struct *task;

	guard(rcu)();
	task = pid_task(proc_inode_pid(inode), PIDTYPE_PID);
	if (!task)
		return NULL;
	do
		space = citadel_task_space(task);
	while (!refcount_inc_not_zero(&space->users));
	return space;
}

int citadel_check_proc(const struct citadel_use *use, unsigned long operations)
{
	struct citadel_space *opened = use->file ? citadel_file(use->file)->space : NULL;
	struct citadel_space *space;
	int err = 0;

	if (!(operations & CITADEL_WRITE) && is_public(use->dentry))
		return 0;

	/* Only one space can be visited, and what was opened is what holds memory. */
	space = get_space(use->inode);
	if (space)
		err = check_space(use, space, operations);
	if (!err && opened && opened != space)
		err = check_space(use, opened, operations);
	citadel_space_put(space);
	return err;
}
