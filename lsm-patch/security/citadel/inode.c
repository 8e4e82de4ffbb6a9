// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The labels of inodes
 *
 * A label is read from its xattr when it is first needed. Only relabel.c changes
 * it afterwards.
 */

#include <linux/cookie.h>
#include <linux/magic.h>
#include <linux/xattr.h>

#include "inode.h"

/* File systems without a magic number in <linux/magic.h>. */
#define GFS2_MAGIC	0x01161970
#define UBIFS_MAGIC	0x24051905
#define ZFS_MAGIC	0x2fc12fc1

DEFINE_COOKIE(serials);

static char trusted_fs[32] __ro_after_init;

/* Read-only mounts of this type count as local, though without labels. */
static int __init set_trusted_fs(char *name)
{
	strscpy(trusted_fs, name);
	return 1;
}
__setup("citadel.trust_fs=", set_trusted_fs);

/* What is not known to stay on this machine is taken to leave it. */
static bool is_local(const struct super_block *sb)
{
	switch (sb->s_magic) {
	case FUSE_SUPER_MAGIC:
	case GFS2_MAGIC:
	case OCFS2_SUPER_MAGIC:
		return false;
	case TMPFS_MAGIC:
	case RAMFS_MAGIC:
	case HUGETLBFS_MAGIC:
	case OVERLAYFS_SUPER_MAGIC:
	case PROC_SUPER_MAGIC:
	case SYSFS_MAGIC:
	case CGROUP_SUPER_MAGIC:
	case CGROUP2_SUPER_MAGIC:
	case DEVPTS_SUPER_MAGIC:
	case MQUEUE_MAGIC:
	case NSFS_MAGIC:
	case SECURITYFS_MAGIC:
	case SELINUX_MAGIC:
	case BINFMTFS_MAGIC:
	case JFFS2_SUPER_MAGIC:
	case UBIFS_MAGIC:
	case ZFS_MAGIC:
		return true;
	default:
		return sb->s_flags & SB_NOUSER || sb->s_type->fs_flags & FS_REQUIRES_DEV;
	}
}

/* Whether even a look-up there sends data out. */
bool citadel_is_remote(const struct super_block *sb)
{
	return !is_local(sb) && !(sb_rdonly(sb) && !strcmp(sb->s_type->name, trusted_fs));
}

/* Returns @serial, which if it was 0 is now a number that nothing else has had. Any context. */
u64 citadel_serial(u64 *serial)
{
	if (!READ_ONCE(*serial)) {
		guard(preempt)();
		cmpxchg(serial, 0, gen_cookie_next(&serials));
	}
	return READ_ONCE(*serial);
}

static bool is_device(const struct inode *inode)
{
	return S_ISCHR(inode->i_mode) || S_ISBLK(inode->i_mode);
}

/* Kernfs has xattrs, but they guard nothing: its files are the kernel's own state. */
static bool has_label_xattr(const struct inode *inode)
{
	switch (inode->i_sb->s_magic) {
	case SYSFS_MAGIC:
	case CGROUP_SUPER_MAGIC:
	case CGROUP2_SUPER_MAGIC:
		return false;
	default:
		return is_local(inode->i_sb) && !(inode->i_sb->s_flags & SB_NOUSER) &&
		       inode->i_opflags & IOP_XATTR && !is_device(inode);
	}
}

/* May sleep. */
bool citadel_can_keep_label(struct dentry *dentry)
{
	struct inode *inode = d_inode(dentry);

	return has_label_xattr(inode) &&
	       __vfs_getxattr(dentry, inode, XATTR_NAME_CITADEL, NULL, 0) != -EOPNOTSUPP;
}

static const struct citadel_label *read_xattr(struct inode *inode, struct dentry *dentry)
{
	struct citadel_xattr xattr;
	ssize_t size;

	if (citadel_is_remote(inode->i_sb))
		return CITADEL_MARK(REMOTE);
	if (is_device(inode))
		return CITADEL_MARK(DEVICE);
	if (!has_label_xattr(inode))
		return NULL;

	dentry = dentry ? dget(dentry) : d_find_any_alias(inode);
	if (!dentry)
		return ERR_PTR(-ESTALE);
	size = __vfs_getxattr(dentry, inode, XATTR_NAME_CITADEL, &xattr, sizeof(xattr));
	dput(dentry);

	if (size == -ENODATA || size == -EOPNOTSUPP)
		return NULL;
	if (size == -ERANGE)
		return CITADEL_MARK(DAMAGED);
	return size < 0 ? ERR_PTR(size) : citadel_label_from_xattr(&xattr, size);
}

/*
 * Returns a label, a mark other than UNREAD, or an ERR_PTR(). @dentry may be
 * NULL. May sleep, unless the inode has been opened.
 */
const struct citadel_label *citadel_read_label(struct inode *inode, struct dentry *dentry)
{
	const struct citadel_label *label = citadel_inode_label(inode);

	if (likely(label != CITADEL_MARK(UNREAD)))
		return label;
	label = read_xattr(inode, dentry);
	if (IS_ERR(label))
		return label;
	cmpxchg(&citadel_inode(inode)->label, CITADEL_MARK(UNREAD), label);
	return citadel_inode_label(inode);
}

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
		break;
	case DEVPTS_SUPER_MAGIC:
		return citadel_current_label() ?: CITADEL_MARK(UNREAD);
	}
	return sb->s_flags & SB_NOUSER ? NULL : CITADEL_MARK(UNREAD);
}

static int hook_inode_alloc_security(struct inode *inode)
{
	citadel_inode(inode)->label = first_label(inode->i_sb);
	return 0;
}

/*
 * Some file systems cannot recover from an error here, so nothing is asked. What
 * a release leaves of the creator's label was found when the directory was checked.
 */
const struct citadel_label *citadel_new_label(const struct inode *dir)
{
	const struct citadel_cred *cred = citadel_cred(current_cred());
	const struct citadel_task *task = citadel_task(current);
	const struct citadel_label *label = citadel_current_label();

	if (cred->copying)
		return cred->copy_label;
	if (dir && label && task->creation.subject == label &&
	    task->creation.directory == citadel_inode_label(dir))
		return task->creation.label;
	return label;
}

static int hook_inode_init_security(struct inode *inode, struct inode *dir,
				    const struct qstr *name, struct xattr *xattrs, int *count)
{
	const struct citadel_label *label = citadel_new_label(dir);
	struct citadel_xattr value;
	struct xattr *xattr;

	if (is_device(inode) || !is_local(inode->i_sb))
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

/* A copy has the original's label from the moment that it exists. */
static int hook_inode_copy_up(struct dentry *original, struct cred **new)
{
	/* Read afresh, since the layer may have been relabelled under the overlay. */
	const struct citadel_label *label = read_xattr(d_inode(original), original);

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
	LSM_HOOK_INIT(inode_alloc_security, hook_inode_alloc_security),
	LSM_HOOK_INIT(inode_init_security, hook_inode_init_security),
	LSM_HOOK_INIT(inode_copy_up, hook_inode_copy_up),
	LSM_HOOK_INIT(inode_copy_up_xattr, hook_inode_copy_up_xattr),
	LSM_HOOK_INIT(task_to_inode, hook_task_to_inode),
};

void __init citadel_add_inode_hooks(void)
{
	citadel_add_hooks(hooks);
}
