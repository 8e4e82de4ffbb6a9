/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The labels of inodes
 */

#ifndef _SECURITY_CITADEL_STATE_INODE_H
#define _SECURITY_CITADEL_STATE_INODE_H

#include <linux/fs.h>
#include <linux/magic.h>

#include "state/blobs.h"
#include "state/label.h"

/* It is not in <linux/magic.h>. */
#define MQUEUE_MAGIC	0x19800202

/**
 * struct citadel_inode - Citadel's part of an inode
 * @label: a label or a mark, read with no lock. Whoever changes it first swaps in
 *	the CHANGING mark, which holds off all other users. A socket that moves with its
 *	process has no other users, and an overlay's upper file is covered by the overlay's
 * @serial: 0 until citadel_inode_serial() is first called, and then unique since boot
 */
struct citadel_inode {
	const struct citadel_label *label;
	u64 serial;
};

/**
 * struct citadel_superblock - Citadel's part of a file system
 * @label: its mounter's, if that had a secrecy tag. It never changes
 */
struct citadel_superblock {
	const struct citadel_label *label;
};

static inline struct citadel_superblock *citadel_superblock(const struct super_block *sb)
{
	return sb->s_security + citadel_blob_sizes.lbs_superblock;
}

/*
 * Each file in an overlay has the mounter's secrecy tags as well as its own, so that
 * the mounter can change any of them, and all its changes are as secret as it is.
 */
static inline const struct citadel_label *citadel_floor(const struct super_block *sb)
{
	return sb->s_magic == OVERLAYFS_SUPER_MAGIC ? citadel_superblock(sb)->label : NULL;
}

static inline struct citadel_inode *citadel_inode(const struct inode *inode)
{
	return inode->i_security + citadel_blob_sizes.lbs_inode;
}

static inline const struct citadel_label *citadel_inode_label(const struct inode *inode)
{
	return READ_ONCE(citadel_inode(inode)->label);
}

u64 citadel_serial(u64 *serial);
bool citadel_is_local(const struct super_block *sb);
bool citadel_is_remote(const struct super_block *sb);
const struct citadel_label *citadel_new_label(const struct inode *dir);
bool citadel_has_label_xattr(const struct inode *inode);
bool citadel_can_keep_label(struct dentry *dentry);
const struct citadel_label *citadel_read_xattr(struct inode *inode, struct dentry *dentry);
const struct citadel_label *citadel_known_label(const struct inode *inode, const struct file *file);

static inline bool citadel_is_device(const struct inode *inode)
{
	return S_ISCHR(inode->i_mode) || S_ISBLK(inode->i_mode);
}

static inline u64 citadel_inode_serial(struct inode *inode)
{
	return citadel_serial(&citadel_inode(inode)->serial);
}

/* What is written to a file that also has a name elsewhere does not stay in its tree. */
static inline bool citadel_has_other_names(const struct inode *inode, const struct dentry *dentry)
{
	return inode->i_nlink > !d_unlinked(dentry) && !S_ISDIR(inode->i_mode);
}

#endif /* _SECURITY_CITADEL_STATE_INODE_H */
