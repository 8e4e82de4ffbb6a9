/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Relabelling files and trees
 */

#ifndef _SECURITY_CITADEL_RELABEL_H
#define _SECURITY_CITADEL_RELABEL_H

#include <linux/path.h>

#include "ask.h"
#include "durable.h"

/* relabel.c */
const char *citadel_why_in_use(struct inode *inode, struct file *own);
int citadel_relabel(const struct path *path, struct file *own, const struct citadel_label *from,
		    const struct citadel_label *to, const char **reason);

/* walk.c */
struct citadel_walk {
	/* Sent once for each label that is met, with that label as its object. */
	struct citadel_pb_relay *relay;
	/* The caller's own open file at the top, if any. It does not count as busy. */
	struct file *own;
	/* What it changes is added to this, which the caller flushes. Not for a survey. */
	struct citadel_batch *batch;
	/* What the policy calls the top, if it does. */
	struct citadel_bytes row;
	bool recursive;
	/* The owner's policy asks for it, so whose the files are does not matter. */
	bool by_policy;
	/* It only counts the files whose label is not granted, as changed ones. */
	bool survey;
	/* It stops after this many files, unless that is 0. */
	u64 most_files;

	struct citadel_pb_labelling counts;
	/* The monitor's first refusal, or else its last reply. The caller frees it. */
	struct citadel_relayed relayed;
	/* What was wrong with the file at the top, if it was the kernel that refused. */
	int err;
	const char *reason;
};

int citadel_walk(struct citadel_walk *walk, const struct path *top);

#endif /* _SECURITY_CITADEL_RELABEL_H */
