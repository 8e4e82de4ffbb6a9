/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The open files that a task has lately used by a ruling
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

#include "file.h"
#include "inode.h"

/* @label is that of @file's inode. Writes to nothing. */
static __always_inline bool citadel_recently_allowed(const struct file *file,
						     const struct citadel_label *label, int mask)
{
	u64 serial = READ_ONCE(citadel_file(file)->serial);
	const struct citadel_recent_file *known;
	const struct citadel_recent *recent;

	if (!serial)
		return false;
	recent = &citadel_task(current)->recent;
	known = &recent->files[serial % CITADEL_RECENT_FILES];
	return known->serial == serial && known->label == label && !(mask & known->untried) &&
	       recent->era == citadel_era() && !read_seqretry(&rename_lock, recent->renames) &&
	       !(mask & MAY_WRITE &&
		 citadel_has_other_names(file_inode(file), file->f_path.dentry)) &&
	       citadel_is_current_subject(&recent->subject);
}

void citadel_remember(const struct citadel_object *object, const struct citadel_question *question,
		      unsigned long era);

#endif /* _SECURITY_CITADEL_RECENT_H */
