// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The labels of inodes
 *
 * A label is read from its xattr when it is first needed. After that only
 * change/ alters it, and hooks/metadata.c for the upper file of an overlay.
 */

#include <linux/cookie.h>
#include <linux/magic.h>
#include <linux/xattr.h>

#include "state/file.h"
#include "state/inode.h"
#include "state/task.h"

/* File systems without a magic number in <linux/magic.h>. */
#define GFS2_MAGIC	0x01161970
#define JFS_MAGIC	0x3153464a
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
bool citadel_is_local(const struct super_block *sb)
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
	return !citadel_is_local(sb) &&
	       !(sb_rdonly(sb) && !strcmp(sb->s_type->name, trusted_fs));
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

/* Kernfs has xattrs, but they guard nothing: its files are the kernel's own state. */
bool citadel_has_label_xattr(const struct inode *inode)
{
	switch (inode->i_sb->s_magic) {
	case SYSFS_MAGIC:
	case CGROUP_SUPER_MAGIC:
	case CGROUP2_SUPER_MAGIC:
		return false;
	default:
		return citadel_is_local(inode->i_sb) && !(inode->i_sb->s_flags & SB_NOUSER) &&
		       inode->i_opflags & IOP_XATTR && !citadel_is_device(inode);
	}
}

/* Others, such as bcachefs and ntfs3, have xattrs but do not ask for a new file's. */
static bool labels_new_files(const struct super_block *sb)
{
	switch (sb->s_magic) {
	case BTRFS_SUPER_MAGIC:
	case EXT4_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
	case JFFS2_SUPER_MAGIC:
	case JFS_MAGIC:
	case OVERLAYFS_SUPER_MAGIC:
	case REISERFS_SUPER_MAGIC:
	case TMPFS_MAGIC:
	case UBIFS_MAGIC:
	case XFS_SUPER_MAGIC:
	case ZFS_MAGIC:
		return true;
	default:
		return false;
	}
}

/* A directory can only if what is made in it gets a label too. May sleep. */
bool citadel_can_keep_label(struct dentry *dentry)
{
	struct inode *inode = d_inode(dentry);

	return citadel_has_label_xattr(inode) &&
	       (!S_ISDIR(inode->i_mode) || labels_new_files(inode->i_sb)) &&
	       __vfs_getxattr(dentry, inode, XATTR_NAME_CITADEL, NULL, 0) != -EOPNOTSUPP;
}

/* Returns what the file system holds: a label, a mark or an ERR_PTR(). May sleep. */
const struct citadel_label *citadel_read_xattr(struct inode *inode, struct dentry *dentry)
{
	struct citadel_xattr xattr;
	ssize_t size;

	if (citadel_is_remote(inode->i_sb))
		return CITADEL_MARK(REMOTE);
	if (citadel_is_device(inode))
		return CITADEL_MARK(DEVICE);
	if (!citadel_has_label_xattr(inode))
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

/*
 * The label of an object, for a hook that can neither sleep nor be restarted. It
 * may be the CHANGING or DAMAGED mark, from which nothing flows. @file may be NULL.
 */
const struct citadel_label *citadel_known_label(const struct inode *inode, const struct file *file)
{
	const struct citadel_label *label = citadel_inode_label(inode);

	if (file && label == CITADEL_MARK(ANONYMOUS))
		return READ_ONCE(citadel_file(file)->label);
	if (label == CITADEL_MARK(CHANGING) || label == CITADEL_MARK(DAMAGED))
		return label;
	return citadel_is_mark(label) ? citadel_floor(inode->i_sb) : label;
}
