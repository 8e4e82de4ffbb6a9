/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Judging the use of an inode or an open file
 */

#ifndef _SECURITY_CITADEL_USE_H
#define _SECURITY_CITADEL_USE_H

#include "inode.h"

/* As much as a hook knows of what is being used. Only @inode is required. */
struct citadel_use {
	struct inode *inode;
	struct dentry *dentry;
	struct vfsmount *mnt;
	const struct file *file;
	/* The use is of its content, not of its metadata. */
	bool content;
	/* No release or endorsement that names a place may cover it. */
	bool placeless;
	enum citadel_manner manner;
};

static inline struct citadel_use citadel_file_use(const struct file *file)
{
	return (struct citadel_use){
		.inode = file_inode(file),
		.dentry = file->f_path.dentry,
		.mnt = file->f_path.mnt,
		.file = file,
	};
}

int citadel_check_use(const struct citadel_use *use, unsigned long operations);
int citadel_check_file_use(const struct file *file, unsigned long operations, bool content);
int citadel_check_dentry_use(struct dentry *dentry, struct vfsmount *mnt,
			     unsigned long operations);
int citadel_refuse_dentry(struct dentry *dentry, int err, const char *reason);

static __always_inline int citadel_check_content(const struct file *file, unsigned long operations)
{
	return citadel_allows(citadel_inode_label(file_inode(file)), operations) ? 0 :
		citadel_check_file_use(file, operations, true);
}

static __always_inline int citadel_check_metadata(struct dentry *dentry, struct vfsmount *mnt,
						  unsigned long operations)
{
	return citadel_allows(citadel_inode_label(d_inode(dentry)), operations) ? 0 :
		citadel_check_dentry_use(dentry, mnt, operations);
}

static inline unsigned long citadel_operations(bool read, bool write)
{
	return (read ? CITADEL_READ : 0) | (write ? CITADEL_WRITE : 0);
}

#endif /* _SECURITY_CITADEL_USE_H */
