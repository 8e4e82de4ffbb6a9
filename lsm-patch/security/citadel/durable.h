/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Getting labels onto the disk before the data that they protect
 */

#ifndef _SECURITY_CITADEL_DURABLE_H
#define _SECURITY_CITADEL_DURABLE_H

#include <linux/path.h>

#include "label.h"
#include "limits.h"

struct inode;

/* The labels that one request has changed, and that may not be on the disk. Starts as zeros. */
struct citadel_batch {
	/* Whether it has left a file unlabelled, and whether labelled. */
	bool gave[2];
	int err;
	unsigned int count;
	/* For each file system: its first file, with a reference, and whether there are more. */
	struct citadel_touched {
		struct path first;
		bool several;
	} touched[CITADEL_MAX_TOUCHED];
};

void citadel_batch_add(struct citadel_batch *batch, const struct path *path,
		       const struct citadel_label *label, bool changing);
int citadel_batch_flush(struct citadel_batch *batch);
int citadel_commit_inode(struct inode *inode);
int citadel_before_writing(struct inode *inode);

#endif /* _SECURITY_CITADEL_DURABLE_H */
