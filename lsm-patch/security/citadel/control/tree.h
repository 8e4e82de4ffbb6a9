/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Relabelling a tree
 */

#ifndef _SECURITY_CITADEL_CONTROL_TREE_H
#define _SECURITY_CITADEL_CONTROL_TREE_H

#include <linux/path.h>

#include "change/file.h"
#include "link/link.h"

/**
 * struct citadel_walk - One walk over a tree, to relabel it or to survey it
 * @relay: sent once for each label that is met, with that label as its object
 * @own: the caller's own open file at the top, if any. It does not count as busy
 * @batch: what it changes is added to this, which the caller flushes. Not for a survey
 * @row: what the policy calls the top, if it does
 * @recursive: it goes below the top
 * @only_below: the top keeps its label
 * @by_policy: the owner's policy asks for it, so whose the files are does not matter
 * @survey: it only counts the files whose label is not granted, as changed ones
 * @most_files: it stops after this many files, unless that is 0
 * @counts: added to, as it goes
 * @relayed: set to the monitor's first refusal, or else its last reply. The caller frees it
 * @err: set to what was wrong with the file at the top, if it was the kernel that refused
 * @reason: set to the same in words
 */
struct citadel_walk {
	struct citadel_pb_relay *relay;
	struct file *own;
	struct citadel_batch *batch;
	struct citadel_bytes row;
	bool recursive;
	bool only_below;
	bool by_policy;
	bool survey;
	u64 most_files;

	struct citadel_pb_labelling counts;
	struct citadel_relayed relayed;
	int err;
	const char *reason;
};

int citadel_walk(struct citadel_walk *walk, const struct path *top);

#endif /* _SECURITY_CITADEL_CONTROL_TREE_H */
