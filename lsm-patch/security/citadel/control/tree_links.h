/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - What in a tree reaches outside it
 */

#ifndef _SECURITY_CITADEL_CONTROL_TREE_LINKS_H
#define _SECURITY_CITADEL_CONTROL_TREE_LINKS_H

#include <linux/path.h>
#include <linux/rbtree.h>

#include "state/label.h"

/* A file of which a walk has met some names, and not yet all. */
struct citadel_shared {
	struct rb_node node;
	struct citadel_shared_key {
		u64 inode;
		u32 device, generation;
	} key;
	unsigned int unmet;
	/* For the first few: one of those names, with a reference, and the label it is under. */
	struct path path;
	const struct citadel_label *label;
};

/* Starts as zeros. */
struct citadel_names {
	struct rb_root files;
	unsigned int count, with_path;
	/* Names that there was no room to follow up. */
	u64 untracked;
};

bool citadel_link_leaves(struct dentry *link, unsigned int depth, struct citadel_bytes top);
void citadel_names_meet(struct citadel_names *names, const struct path *path,
			const struct citadel_label *label);
struct citadel_shared *citadel_names_first(const struct citadel_names *names);
void citadel_names_forget(struct citadel_names *names, struct citadel_shared *shared);

#endif /* _SECURITY_CITADEL_CONTROL_TREE_LINKS_H */
