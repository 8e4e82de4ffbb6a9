/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Changing the label of a file
 */

#ifndef _SECURITY_CITADEL_CHANGE_FILE_H
#define _SECURITY_CITADEL_CHANGE_FILE_H

#include <linux/path.h>

#include "limits.h"
#include "state/label.h"

struct file;
struct inode;

const char *citadel_why_in_use(struct inode *inode, struct file *own);
int citadel_relabel(const struct path *path, struct file *own, const struct citadel_label *from,
		    const struct citadel_label *to, const char **reason);

/**
 * struct citadel_batch - The labels that one request has changed, and that may not be on the disk
 * @gave: whether it has left a file unlabelled, and whether labelled
 * @err: the first error from a flush
 * @count: how many of @touched are in use
 * @touched: one for each file system
 * @touched.first: its first file, with a reference
 * @touched.several: there are more files
 *
 * The request owns it. It starts as zeros, and ends with citadel_batch_flush().
 */
struct citadel_batch {
	bool gave[2];
	int err;
	unsigned int count;
	struct citadel_touched {
		struct path first;
		bool several;
	} touched[CITADEL_MAX_TOUCHED];
};

/* sync.c */
void citadel_batch_add(struct citadel_batch *batch, const struct path *path,
		       const struct citadel_label *label, bool changing);
int citadel_batch_flush(struct citadel_batch *batch);
int citadel_commit_inode(struct inode *inode);
int citadel_before_writing(struct inode *inode);

#endif /* _SECURITY_CITADEL_CHANGE_FILE_H */
