// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for what the kernel lists and announces
 *
 * None of these can wait or be restarted, so they go by the pairs that are
 * cached, and leave out whatever is not known to be allowed. What is unlabelled
 * is never left out.
 */

#include <linux/fsnotify_backend.h>

#include "decide/flow.h"
#include "hooks/hooks.h"
#include "state/file.h"
#include "state/inode.h"
#include "state/socket.h"

static int may_see(const struct citadel_label *viewer, const struct citadel_label *label)
{
	return citadel_covers(viewer, label) ? 0 : -EACCES;
}

static int hook_inode_show(struct inode *inode)
{
	return may_see(citadel_current_label(), citadel_known_label(inode, NULL));
}

/* A labelled process can rename what an unlabelled one still holds. */
static int hook_dentry_show(const struct dentry *dentry)
{
	if (in_task() && citadel_task(current)->internal)
		return 0;

	guard(rcu)();
	while (!IS_ROOT(dentry)) {
		struct inode *dir;

		dentry = READ_ONCE(dentry->d_parent);
		dir = d_inode_rcu(dentry);
		if (dir && hook_inode_show(dir))
			return -EACCES;
	}
	return 0;
}

/*
 * Whether a file whose metadata has just been refused is to seem blank instead. Only if the
 * policy refused a secret file whose name the task may see, and not for want of a monitor.
 */
int citadel_seems_blank(struct dentry *dentry)
{
	const struct inode *inode = d_inode(dentry);
	const struct citadel_label *label = citadel_inode_label(inode);

	if (citadel_is_mark(label) || inode->i_sb->s_flags & SB_NOUSER ||
	    citadel_is_stacked() || !citadel_lease_is_live() || citadel_task(current)->giving_up)
		return 0;
	return may_see(citadel_current_label(), label) && !hook_dentry_show(dentry);
}

static const struct citadel_label *watcher_label(const struct file *watcher)
{
	return watcher ? READ_ONCE(citadel_file(watcher)->label) : NULL;
}

static int hook_file_notify(struct file *watcher, struct inode *inode)
{
	return may_see(watcher_label(watcher), citadel_known_label(inode, NULL));
}

/*
 * That a file was opened, read or closed is as secret as whoever did it. A write was
 * judged, and so was opening for one. Permission events are another guard's checks,
 * which a label must be no way round.
 */
static int hook_file_notify_use(struct file *watcher, const struct file *file, u32 mask)
{
	const struct citadel_label *opener = READ_ONCE(citadel_file(file)->label);
	const struct citadel_label *user = citadel_current_label();
	bool judged = mask & FS_CLOSE_WRITE && !citadel_file(file)->carried;

	if (mask & (FS_MODIFY | ALL_FSNOTIFY_PERM_EVENTS))
		return 0;
	return (judged ? 0 : may_see(watcher_label(watcher), opener)) ?:
	       (user == opener ? 0 : may_see(watcher_label(watcher), user));
}

/* The access time, and futexes. */
static int hook_inode_touch(struct inode *inode)
{
	return citadel_may_signal(citadel_known_label(inode, NULL)) ? 0 : -EACCES;
}

/* It errs towards yes only in a task that has met a label. */
static int hook_task_withheld(void)
{
	struct citadel_task *task = citadel_task(current);
	bool refused = task->refused;

	task->refused = false;
	return refused;
}

static int hook_sock_show(struct sock *sk)
{
	return may_see(citadel_current_label(), citadel_sock_label(sk)) ?:
	       may_see(citadel_current_label(), READ_ONCE(citadel_sock(sk)->namer));
}

/* What was listed for one label is not kept for another. */
static int hook_file_resume(const struct file *file)
{
	const struct citadel_label *label = citadel_current_label();

	if (likely(citadel_file(file)->reader == label))
		return 0;
	citadel_file(file)->reader = label;
	return -ESTALE;
}

/* Logs and user-mode helpers are unlabelled, and no release names them. */
static int hook_task_report(struct task_struct *task)
{
	const struct citadel_label *label = citadel_task_label(task);

	return may_see(NULL, label);
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(inode_show, hook_inode_show),
	LSM_HOOK_INIT(dentry_show, hook_dentry_show),
	LSM_HOOK_INIT(inode_mask_attr, citadel_seems_blank),
	LSM_HOOK_INIT(file_notify, hook_file_notify),
	LSM_HOOK_INIT(file_notify_use, hook_file_notify_use),
	LSM_HOOK_INIT(inode_touch, hook_inode_touch),
	LSM_HOOK_INIT(task_withheld, hook_task_withheld),
	LSM_HOOK_INIT(sock_show, hook_sock_show),
	LSM_HOOK_INIT(file_resume, hook_file_resume),
	LSM_HOOK_INIT(task_report, hook_task_report),
};

void __init citadel_add_listing_hooks(void)
{
	citadel_add_hooks(hooks);
}
