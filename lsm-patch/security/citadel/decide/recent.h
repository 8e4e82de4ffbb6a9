/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The open files and the peers that a task was lately allowed
 *
 * Finding a file's destination takes a walk up its tree, which costs nearly as much as
 * a small write. So a task remembers what was allowed, and compares the subject
 * and the label instead of making the question again. An open file leaves a tree
 * only if something is renamed, it gains a name, or the policy changes; it never
 * stops being an output; and a destination only ever adds to what is allowed.
 *
 * The count of renames wraps. But whoever can move a file out of its tree, and
 * then rename 2^31 times, could as well have moved it after it was written.
 *
 * This is the task's own memory, so tasks that share a file do not contend.
 */

#ifndef _SECURITY_CITADEL_DECIDE_RECENT_H
#define _SECURITY_CITADEL_DECIDE_RECENT_H

#include <net/ipv6.h>

#include "link/lease.h"
#include "state/inode.h"
#include "state/task.h"

/* Whether the task is still the subject, and this still the epoch, that @recent is of. */
static inline bool citadel_recent_holds(const struct citadel_recent *recent)
{
	const struct citadel_subject subject = citadel_current_subject();
	const u64 *now = (const u64 *)&subject, *then = (const u64 *)&recent->subject;

	/* By words, since a call to memcmp() would add 2% to a small write. */
	static_assert(sizeof(subject) % sizeof(u64) == 0);
#pragma GCC unroll 8
	for (size_t i = 0; i < sizeof(subject) / sizeof(u64); i++)
		if (now[i] != then[i])
			return false;
	return recent->epoch == citadel_epoch();
}

/* @label is that of @file's inode, and @serial is @file's and not 0. Writes to nothing. */
static inline bool citadel_recently_allowed(const struct file *file, int mask,
					    const struct citadel_label *label, u64 serial)
{
	const struct citadel_recent *recent = &citadel_task(current)->recent;
	const struct citadel_recent_file *known = &recent->files[serial % CITADEL_RECENT_FILES];

	return known->serial == serial && known->label == label && !(mask & known->untried) &&
	       !read_seqretry(&rename_lock, recent->renames) &&
	       !(mask & MAY_WRITE &&
		 citadel_has_other_names(file_inode(file), file->f_path.dentry)) &&
	       citadel_recent_holds(recent);
}

/* For a write to the host's network, at a destination that is an address or a port. */
static inline bool citadel_recently_sent(const struct citadel_destination *dest)
{
	const struct citadel_recent *recent = &citadel_task(current)->recent;
	const struct citadel_recent_peer *known =
		&recent->peers[dest->kind == CITADEL_DESTINATION_CONNECT];

	return dest->port && known->port == dest->port &&
	       (dest->kind == CITADEL_DESTINATION_ACCEPT ||
		ipv6_addr_equal(&known->address, &dest->address)) &&
	       citadel_recent_holds(recent);
}

void citadel_remember_peer(const struct citadel_question *question, unsigned long epoch);
void citadel_remember_file(const struct citadel_object *object,
			   const struct citadel_question *question, unsigned long epoch);

#endif /* _SECURITY_CITADEL_DECIDE_RECENT_H */
