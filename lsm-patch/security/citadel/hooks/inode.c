// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks that give a new inode its label
 */

#include <linux/magic.h>
#include <linux/xattr.h>

#include "decide/flow.h"
#include "hooks/hooks.h"
#include "state/inode.h"
#include "state/task.h"

/* Objects that only the kernel keeps get their creator's label here. */
static const struct citadel_label *first_label(const struct super_block *sb)
{
	switch (sb->s_magic) {
	case ANON_INODE_FS_MAGIC:
		return CITADEL_MARK(ANONYMOUS);
	case PIPEFS_MAGIC:
	case SOCKFS_MAGIC:
	case SECRETMEM_MAGIC:
	case MQUEUE_MAGIC:
		return citadel_current_label();
	case TMPFS_MAGIC:
	case HUGETLBFS_MAGIC:
		/* The mounts behind memfd_create(), shmget() and shared anonymous memory. */
		if (sb->s_flags & (sb->s_magic == TMPFS_MAGIC ? SB_NOUSER : SB_KERNMOUNT))
			return citadel_current_label();
		/* The root is made in no directory, and stays in memory while it is mounted. */
		if (!sb->s_root && citadel_superblock(sb)->label)
			return citadel_superblock(sb)->label;
		break;
	case DEVPTS_SUPER_MAGIC:
		return citadel_current_label() ?: CITADEL_MARK(UNREAD);
	}
	return sb->s_flags & SB_NOUSER ? NULL : CITADEL_MARK(UNREAD);
}

static int hook_sb_alloc_security(struct super_block *sb)
{
	citadel_superblock(sb)->label = citadel_secret_label();
	return 0;
}

static int hook_inode_alloc_security(struct inode *inode)
{
	citadel_inode(inode)->label = first_label(inode->i_sb);
	return 0;
}

static int hook_inode_init_security(struct inode *inode, struct inode *dir, const struct qstr *name,
				    struct xattr *xattrs, int *count)
{
	const struct citadel_label *label = citadel_new_label(dir);
	struct citadel_xattr value;
	struct xattr *xattr;

	if (citadel_is_device(inode) || !citadel_is_local(inode->i_sb))
		return -EOPNOTSUPP;

	xattr = label ? lsm_get_xattr_slot(xattrs, count) : NULL;
	if (xattr) {
		value = citadel_label_to_xattr(label);
		xattr->name = XATTR_CITADEL_SUFFIX;
		xattr->value_len = sizeof(value);
		xattr->value = kmemdup(&value, sizeof(value), GFP_NOFS);
		if (!xattr->value)
			return -ENOMEM;
	}
	/* A label that is not stored would be lost with the inode, so it is not given. */
	WRITE_ONCE(citadel_inode(inode)->label, xattr ? label : NULL);
	return 0;
}

/* A device node cannot have a label, so its maker could not even change its mode. */
static int hook_inode_mknod(struct inode *dir, struct dentry *dentry, umode_t mode, dev_t device)
{
	if ((!S_ISCHR(mode) && !S_ISBLK(mode)) || citadel_is_stacked() ||
	    citadel_rule_allows(citadel_new_label(dir), NULL, CITADEL_WRITE))
		return 0;
	return citadel_refuse(&(struct citadel_object){ .name = "a device node" }, -EPERM,
			      "device nodes cannot be labelled");
}

/* A copy has the original's label, and the overlay's floor, from the moment that it exists. */
static int hook_inode_copy_up(struct dentry *original, struct cred **new)
{
	/* Read afresh, since the layer may have been relabelled under the overlay. */
	const struct citadel_label *label = citadel_read_xattr(d_inode(original), original);

	if (!IS_ERR(label))
		label = citadel_raise(label, citadel_cred(current_cred())->floor);
	if (IS_ERR(label))
		return PTR_ERR(label);
	if (label == CITADEL_MARK(DAMAGED))
		return -EACCES;

	if (!*new)
		*new = prepare_creds();
	if (!*new)
		return -ENOMEM;
	citadel_cred(*new)->copying = true;
	citadel_cred(*new)->copy_label = citadel_is_mark(label) ? NULL : label;
	return 0;
}

static int hook_inode_copy_up_xattr(struct dentry *original, const char *name)
{
	return strcmp(name, XATTR_NAME_CITADEL) ? -EOPNOTSUPP : -ECANCELED;
}

static void hook_task_to_inode(struct task_struct *task, struct inode *inode)
{
	if (citadel_inode_label(inode) != CITADEL_MARK(PROCESS))
		WRITE_ONCE(citadel_inode(inode)->label, CITADEL_MARK(PROCESS));
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(sb_alloc_security, hook_sb_alloc_security),
	LSM_HOOK_INIT(inode_alloc_security, hook_inode_alloc_security),
	LSM_HOOK_INIT(inode_init_security, hook_inode_init_security),
	LSM_HOOK_INIT(inode_mknod, hook_inode_mknod),
	LSM_HOOK_INIT(inode_copy_up, hook_inode_copy_up),
	LSM_HOOK_INIT(inode_copy_up_xattr, hook_inode_copy_up_xattr),
	LSM_HOOK_INIT(task_to_inode, hook_task_to_inode),
};

void __init citadel_add_inode_hooks(void)
{
	citadel_add_hooks(hooks);
}
