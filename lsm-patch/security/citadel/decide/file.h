/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Judging the use of an inode or an open file
 */

#ifndef _SECURITY_CITADEL_DECIDE_FILE_H
#define _SECURITY_CITADEL_DECIDE_FILE_H

#include "decide/flow.h"
#include "state/inode.h"

/**
 * struct citadel_use - As much as a hook knows of the inode that is being used
 * @inode: the inode, which alone is required
 * @dentry: the name that it is used by
 * @mnt: the mount of that name
 * @file: the open file that it is used through
 * @content: the use is of its content, not of its metadata
 * @no_destination: no release or endorsement that names a destination may cover it
 * @manner: what becomes of a use that is not allowed
 *
 * It lives on the hook's stack, and borrows all that it points to.
 */
struct citadel_use {
	struct inode *inode;
	struct dentry *dentry;
	struct vfsmount *mnt;
	const struct file *file;
	bool content;
	bool no_destination;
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

const struct citadel_label *citadel_read_label(struct inode *inode, struct dentry *dentry);
int citadel_check_use(const struct citadel_use *use, unsigned long operations);
int citadel_check_file_use(const struct file *file, unsigned long operations, bool content);
int citadel_check_dentry_use(struct dentry *dentry, struct vfsmount *mnt, unsigned long operations);
int citadel_meter_file(const struct file *file, unsigned long operations);
int citadel_check_mapping(struct file *file, unsigned long operations);
int citadel_refuse_dentry(struct dentry *dentry, int err, const char *reason);

/* proc.c */
int citadel_check_proc(const struct citadel_use *use, unsigned long operations);
const struct citadel_label *citadel_setting_label(const struct citadel_use *use);

static inline int citadel_check_content(const struct file *file, unsigned long operations)
{
	return citadel_allows(citadel_inode_label(file_inode(file)), operations) ? 0 :
		citadel_check_file_use(file, operations, true);
}

/* For what an open file keeps besides its content. */
static inline int citadel_check_state(const struct file *file, unsigned long operations)
{
	return citadel_allows(citadel_inode_label(file_inode(file)), operations) ? 0 :
		citadel_check_file_use(file, operations, false);
}

static inline int citadel_check_metadata(struct dentry *dentry, struct vfsmount *mnt,
					 unsigned long operations)
{
	return citadel_allows(citadel_inode_label(d_inode(dentry)), operations) ? 0 :
		citadel_check_dentry_use(dentry, mnt, operations);
}

#endif /* _SECURITY_CITADEL_DECIDE_FILE_H */
