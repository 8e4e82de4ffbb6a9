/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The labels of inodes
 */

#ifndef _SECURITY_CITADEL_INODE_H
#define _SECURITY_CITADEL_INODE_H

#include <linux/fs.h>

#include "flow.h"

/* It is not in <linux/magic.h>. */
#define MQUEUE_MAGIC	0x19800202

struct citadel_inode {
	/* A label or a mark. */
	const struct citadel_label *label;
	/* 0 until citadel_inode_serial() is first called. */
	u64 serial;
};

static inline struct citadel_inode *citadel_inode(const struct inode *inode)
{
	return inode->i_security + citadel_blob_sizes.lbs_inode;
}

static inline const struct citadel_label *citadel_inode_label(const struct inode *inode)
{
	return READ_ONCE(citadel_inode(inode)->label);
}

u64 citadel_serial(u64 *serial);
bool citadel_is_remote(const struct super_block *sb);
const struct citadel_label *citadel_new_label(const struct inode *dir);
bool citadel_can_keep_label(struct dentry *dentry);
const struct citadel_label *citadel_read_label(struct inode *inode, struct dentry *dentry);

static inline u64 citadel_inode_serial(struct inode *inode)
{
	return citadel_serial(&citadel_inode(inode)->serial);
}

/* What is written to a file that also has a name elsewhere does not stay in its tree. */
static inline bool citadel_has_other_names(const struct inode *inode, const struct dentry *dentry)
{
	return inode->i_nlink > !d_unlinked(dentry) && !S_ISDIR(inode->i_mode);
}

#endif /* _SECURITY_CITADEL_INODE_H */
