// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for file locks
 */

#include <linux/filelock.h>

#include "decide/file.h"
#include "hooks/hooks.h"
#include "state/file.h"

/* Anyone can reach these inodes, whatever the label of what they stand for. */
static bool is_open_to_all(const struct inode *inode)
{
	return citadel_inode_label(inode) == CITADEL_MARK(ANONYMOUS) ||
	       inode->i_sb->s_magic == PROC_SUPER_MAGIC;
}

/*
 * A lock shows to whoever else tries one, and trying tells of theirs. The turn that
 * sets a lock also pays for clearing it, since closing the file can do that.
 */
static int hook_file_lock(struct file *file, unsigned int command)
{
	const struct citadel_label *label = citadel_known_label(file_inode(file), file);
	const struct citadel_label *holders = READ_ONCE(citadel_file(file)->label);

	if (command == F_UNLCK && citadel_may_signal(holders))
		return 0;
	if (is_open_to_all(file_inode(file)))
		return citadel_meter_label(NULL, "a lock");
	if (!citadel_may_signal(label))
		return citadel_meter_file(file, CITADEL_WRITE);
	if (!citadel_may_signal(holders))
		return citadel_meter_label(holders, "a lock");
	return !label || citadel_allows(label, CITADEL_LOOKUP) ? 0 :
		citadel_meter_file(file, CITADEL_LOOKUP);
}

/*
 * A file system with its own locks may send the range away. And whoever shares the
 * open file that owns a lock could find the range by clearing parts of it.
 */
static bool can_mask(const struct file *file, const struct file_lock *lock)
{
	if (lock->c.flc_flags & FL_FLOCK)
		return !file->f_op->flock;
	return !file->f_op->lock && lock->c.flc_type != F_WRLCK &&
	       (!(lock->c.flc_flags & FL_OFDLCK) ||
		citadel_may_signal(READ_ONCE(citadel_file(file)->label)));
}

static int check_quietly(struct file *file, unsigned long operations)
{
	struct citadel_use use = citadel_file_use(file);

	if (is_open_to_all(use.inode) && !citadel_may_signal(NULL))
		return -EACCES;
	if (citadel_allows(citadel_inode_label(use.inode), operations))
		return 0;
	use.manner = CITADEL_QUIET;
	return citadel_check_use(&use, operations);
}

static int hook_file_lock_range(struct file *file, struct file_lock *lock)
{
	const struct citadel_label *label = is_open_to_all(file_inode(file)) ? NULL :
		citadel_known_label(file_inode(file), file);
	int err;

	if (!citadel_may_signal(label) && can_mask(file, lock)) {
		/* If a release lets it write, it needs its exact ranges. */
		err = lock->c.flc_flags & FL_FLOCK ? -EACCES : check_quietly(file, CITADEL_RW);
		if (err != -EACCES)
			return err;
		lock->c.flc_flags |= FL_MASKED;
		return 0;
	}
	if (!lock->fl_start && lock->fl_end == OFFSET_MAX)
		return 0;
	/* Setting a lock on a range also tells whether someone else has one there. */
	err = check_quietly(file, CITADEL_RW);
	/* For a lock, EACCES means that another has it, and programs try again for ever. */
	return err != -EACCES ? err : citadel_refuse_dentry(file->f_path.dentry, -EPERM,
		"a lock on part of it would carry data between labels: lock the whole file");
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(file_lock, hook_file_lock),
	LSM_HOOK_INIT(file_lock_range, hook_file_lock_range),
};

void __init citadel_add_lock_hooks(void)
{
	citadel_add_hooks(hooks);
}
