/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The open files and the peers that a task has lately used by a ruling
 *
 * Finding a file's place takes a walk up its tree, which costs nearly as much as
 * a small write. So a task remembers what was allowed, and compares the subject
 * and the label instead of making the question again. An open file leaves a tree
 * only if something is renamed, it gains a name, or the policy changes; it never
 * stops being an output; and a place only ever adds to what is allowed.
 *
 * The count of renames wraps. But whoever can move a file out of its tree, and
 * then rename 2^31 times, could as well have moved it after it was written.
 *
 * This is the task's own memory, so tasks that share a file do not contend.
 */

#ifndef _SECURITY_CITADEL_RECENT_H
#define _SECURITY_CITADEL_RECENT_H

#include <net/ipv6.h>

#include "file.h"
#include "inode.h"

/* @label is that of @file's inode, and @serial is @file's and not 0. Writes to nothing. */
static __always_inline bool citadel_recently_allowed(const struct file *file, int mask,
						     const struct citadel_label *label, u64 serial)
{
	const struct citadel_recent *recent = &citadel_task(current)->recent;
	const struct citadel_recent_file *known = &recent->files[serial % CITADEL_RECENT_FILES];

	return known->serial == serial && known->label == label && !(mask & known->untried) &&
	       recent->era == citadel_era() && !read_seqretry(&rename_lock, recent->renames) &&
	       !(mask & MAY_WRITE &&
		 citadel_has_other_names(file_inode(file), file->f_path.dentry)) &&
	       citadel_is_current_subject(&recent->subject);
}

/* For a write to the host's network, at a place that is an address or a port. */
static __always_inline bool citadel_recently_sent(const struct citadel_place *place)
{
	const struct citadel_recent *recent = &citadel_task(current)->recent;
	const struct citadel_recent_peer *known =
		&recent->peers[place->kind == CITADEL_PLACE_CONNECT];

	return place->port && known->port == place->port &&
	       (place->kind == CITADEL_PLACE_ACCEPT ||
		ipv6_addr_equal(&known->address, &place->address)) &&
	       recent->era == citadel_era() && citadel_is_current_subject(&recent->subject);
}

void citadel_remember_peer(const struct citadel_question *question, unsigned long era);
void citadel_remember_file(const struct citadel_object *object,
			   const struct citadel_question *question, unsigned long era);

#endif /* _SECURITY_CITADEL_RECENT_H */
