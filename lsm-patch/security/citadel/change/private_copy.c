// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Open files that are shared with less secret processes
 *
 * An open file has an offset and status flags, which all who hold it can read. So
 * it has a label of its own, its opener's, and changing them is a write under it.
 *
 * Refusing that would break `cmd <file`. Instead the task's descriptors are given
 * a private copy of the open file: the file opened again at the same offset or,
 * for a pipe, a buffer in front of it. The copies are made as soon as the task has
 * a new label or a new descriptor, so that its children share them. The checks do
 * not rely on that: one that meets an original has it copied and restarts the call.
 */

#include <linux/dnotify.h>
#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/filelock.h>
#include <linux/net.h>
#include <linux/sched/signal.h>
#include <linux/task_work.h>

#include "change/private_copy.h"
#include "decide/defer.h"
#include "decide/file.h"
#include "decide/socket.h"
#include "state/device.h"
#include "state/file.h"
#include "state/named_file.h"
#include "state/output.h"

static bool flags_are_exposed(const struct file *file)
{
	return !citadel_may_signal(READ_ONCE(citadel_file(file)->label));
}

/* Only those who may read a file are told the offset in it, or what is left in it. */
static bool offset_is_exposed(const struct file *file)
{
	return flags_are_exposed(file) &&
	       !citadel_may_signal(citadel_known_label(file_inode(file), file));
}

static bool can_copy(const struct file *file)
{
	const struct inode *inode = file_inode(file);

	if (file->f_mode & FMODE_PATH)
		return false;
	if (S_ISCHR(inode->i_mode))
		return citadel_is_stateless_device(inode);
	if (citadel_is_mark(citadel_inode_label(inode)))
		return false;
	if (S_ISFIFO(inode->i_mode))
		return !(file->f_mode & FMODE_WRITE);
	return S_ISREG(inode->i_mode) || S_ISDIR(inode->i_mode);
}

static bool has_flocks(const struct file *file)
{
	const struct file_lock_context *locks = locks_inode_context(file_inode(file));

	return locks && !list_empty_careful(&locks->flc_flock);
}

/*
 * One that is open for writing stays shared if it can, or writers would overlap. So
 * does one that may hold a lock, which its copy could neither take nor clear.
 */
static bool is_copied_ahead(const struct file *file)
{
	return !(file->f_mode & FMODE_WRITE) && !S_ISCHR(file_inode(file)->i_mode) &&
	       offset_is_exposed(file) && can_copy(file) && !has_flocks(file);
}

static struct file *open_again(struct file *file)
{
	unsigned int flags = file->f_flags & ~(FASYNC | __FMODE_EXEC | __O_TMPFILE);
	loff_t offset = READ_ONCE(file->f_pos);
	struct file *copy;

	guard(citadel_internal)();
	/* It must not wait for a lease. */
	copy = dentry_open(&file->f_path, flags | O_NONBLOCK, file->f_cred);
	if (IS_ERR(copy))
		return copy;
	copy->f_flags = flags;
	if (offset && vfs_llseek(copy, offset, SEEK_SET) != offset) {
		fput(copy);
		return ERR_PTR(-ESPIPE);
	}
	return copy;
}

/* Epoll goes on watching the original, and would not know of what is buffered. */
static bool is_watched(const struct file *file)
{
#ifdef CONFIG_EPOLL
	return READ_ONCE(file->f_ep);
#else
	return false;
#endif
}

/*
 * Not by replace_fd(), since closing a descriptor drops the process's record locks.
 * The copy holds on to @file, so those last, and so does any flock() on it.
 */
static void replace(unsigned int fd, struct file *file, struct file *copy)
{
	struct files_struct *files = current->files;
	unsigned int replaced = 0;

	scoped_guard(spinlock, &files->file_lock) {
		struct fdtable *table = files_fdtable(files);

		for (; fd < table->max_fds; fd++) {
			if (rcu_access_pointer(table->fd[fd]) == file) {
				rcu_assign_pointer(table->fd[fd], get_file(copy));
				replaced++;
			}
		}
	}
	dnotify_flush(file, files);
	while (replaced--)
		fput(file);
}

/* @fd is the first descriptor that has @file. Returns whether it could. */
static bool copy_file(unsigned int fd, struct file *file)
{
	struct file *copy;

	if (!S_ISFIFO(file_inode(file)->i_mode))
		copy = open_again(file);
	else
		copy = is_watched(file) ? ERR_PTR(-EBUSY) : citadel_buffer_pipe(file);
	if (IS_ERR(copy))
		return false;
	citadel_file(copy)->original = get_file(file);
	citadel_file(copy)->carried = true;
	replace(fd, file, copy);
	fput(copy);
	return true;
}

static int find_original(const void *found, struct file *file, unsigned int fd)
{
	if (!is_copied_ahead(file) &&
	    (file != citadel_task(current)->to_copy || !flags_are_exposed(file) || !can_copy(file)))
		return 0;
	*(struct file **)found = get_file(file);
	return fd + 1;
}

static void copy_descriptors(void)
{
	struct citadel_task *task = citadel_task(current);
	struct file *file;
	int next = 0;

	while (!fatal_signal_pending(current) &&
	       (next = iterate_fd(current->files, next, find_original, &file))) {
		if (copy_file(next - 1, file) && file == task->to_copy)
			task->to_copy = NULL;
		fput(file);
		cond_resched();
	}
}

static void run_copying(struct callback_head *head)
{
	citadel_task(current)->copying.queued = false;
	if (!(current->flags & PF_EXITING))
		copy_descriptors();
}

/* Has the copies made before the current task is back in user space. */
void citadel_copy_descriptors_soon(void)
{
	struct citadel_work *work = &citadel_task(current)->copying;

	if (work->queued || !citadel_current_label())
		return;
	init_task_work(&work->head, run_copying);
	work->queued = !task_work_add(current, &work->head, TWA_RESUME);
}

/* The current task is about to get a descriptor for @file. */
void citadel_note_received(const struct file *file)
{
	if (is_copied_ahead(file))
		citadel_copy_descriptors_soon();
}

/* Once it has been tried in vain, the caller must do without. */
static bool may_try_copy(const struct file *file)
{
	return can_copy(file) && citadel_task(current)->to_copy != file;
}

static int restart_with_copy(const struct file *file)
{
	citadel_task(current)->to_copy = file;
	return citadel_defer_call(copy_descriptors);
}

/* Overlayfs has a file of its own in the layer for each that a task opens. */
static bool is_exempt(void)
{
	return !citadel_current_label() || citadel_task(current)->internal || citadel_is_stacked();
}

static int check_write(const struct file *file, enum citadel_manner manner)
{
	struct citadel_use use = citadel_file_use(file);

	use.content = true;
	use.manner = manner;
	return citadel_check_use(&use, CITADEL_WRITE);
}

/* Whoever may write to the file can as well tell its readers anything by the offset. */
static int check_offset(struct file *file, enum citadel_manner without_copy)
{
	int err;

	if (!offset_is_exposed(file) || citadel_is_stateless_device(file_inode(file)))
		return 0;
	if (!may_try_copy(file))
		return check_write(file, without_copy);
	err = file->f_mode & FMODE_WRITE ? check_write(file, CITADEL_QUIET) : -EACCES;
	return err == -EACCES ? restart_with_copy(file) : err;
}

/* For a read that is allowed, and that moves the offset or takes the data from others. */
int citadel_check_taking(struct file *file)
{
	if (is_exempt() || sock_from_file(file))
		return 0;
	/* Whoever opened it, all of a terminal's readers share its input. */
	if (citadel_file_tty(file))
		return check_write(file, CITADEL_METERED);
	/* Reading any other device counts as a write already, or is harmless. */
	if (citadel_inode_label(file_inode(file)) == CITADEL_MARK(DEVICE))
		return 0;
	return check_offset(file, CITADEL_METERED);
}

int citadel_check_seek(struct file *file)
{
	if (is_exempt())
		return 0;
	/* A holder who may only write can find the offset out, by where writing fails. */
	if (!offset_is_exposed(file))
		return citadel_meter_label(READ_ONCE(citadel_file(file)->label), "an offset");
	return check_offset(file, CITADEL_PLAIN);
}

/* A release to where the file leads covers its flags too. */
int citadel_check_flags(struct file *file)
{
	struct citadel_object object = {
		.label = READ_ONCE(citadel_file(file)->label),
		.dentry = file->f_path.dentry,
		.mnt = file->f_path.mnt,
	};
	struct socket *sock = sock_from_file(file);
	struct inode *inode = file_inode(file);

	if (is_exempt() || !flags_are_exposed(file))
		return 0;
	if ((!(file->f_mode & FMODE_WRITE) || S_ISCHR(inode->i_mode)) && may_try_copy(file))
		return restart_with_copy(file);

	if (sock && sock->sk) {
		citadel_socket_destination(sock->sk, &object.dest);
	} else if (citadel_file_tty(file)) {
		object.dest.output = citadel_tty_output(citadel_file_tty(file));
	} else {
		object.dest.output = citadel_inode_output(inode);
		if (!(inode->i_sb->s_flags & SB_NOUSER) &&
		    !citadel_is_mark(citadel_inode_label(inode))) {
			object.dest.kind = CITADEL_DESTINATION_DIRECTORY;
			citadel_find_trees(object.dentry, &object.dest);
		}
	}
	return citadel_check(&object, CITADEL_WRITE);
}
