// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for open files and mappings
 *
 * Each use is judged by the labels of that moment, so it does not matter who
 * opened a descriptor or how it was come by.
 */

#include <linux/fcntl.h>
#include <linux/file.h>
#include <linux/filelock.h>
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/net.h>

#include "change/file.h"
#include "change/private_copy.h"
#include "decide/file.h"
#include "decide/recent.h"
#include "hooks/hooks.h"
#include "state/device.h"
#include "state/file.h"
#include "state/named_file.h"

static int hook_file_alloc_security(struct file *file)
{
	citadel_file(file)->label = citadel_current_label();
	return 0;
}

static void hook_file_free_security(struct file *file)
{
	if (unlikely(citadel_file(file)->domain))
		citadel_domain_put(citadel_file(file)->domain);
	if (unlikely(citadel_file(file)->original))
		fput(citadel_file(file)->original);
}

/* A FIFO's writer learns of each reader that comes, and so does the holder of a lease. */
static int check_opening_noticed(struct file *file)
{
	const struct inode *inode = file_inode(file);
	const struct file_lock_context *locks = locks_inode_context(inode);
	const struct citadel_label *label = citadel_known_label(inode, file);

	if (!S_ISFIFO(inode->i_mode) && (!locks || list_empty_careful(&locks->flc_lease)))
		return 0;
	if (citadel_may_signal(label) ||
	    (citadel_is_stacked() && !citadel_cred(current_cred())->floor))
		return 0;
	/* How much is read from it shows to all its holders, as if they shared this. */
	if (S_ISFIFO(inode->i_mode) && !(file->f_mode & FMODE_WRITE))
		citadel_file(file)->label = label;
	return citadel_meter_file(file, CITADEL_WRITE);
}

static int check_access(struct file *file)
{
	struct inode *inode = file_inode(file);
	int err;

	if (unlikely(file->f_mode & FMODE_WRITE && READ_ONCE(citadel_inode(inode)->serial)))
		citadel_forget_program(inode);

	/*
	 * A file that has just been made must not be restarted, and was judged by its
	 * directory. One to be executed is judged as the domain to come, when it is read.
	 */
	if (unlikely(file->f_mode & FMODE_CREATED ||
		     file->f_flags & (__O_TMPFILE | __FMODE_EXEC)) &&
	    S_ISREG(inode->i_mode) && !citadel_is_remote(inode->i_sb))
		return PTR_ERR_OR_ZERO(citadel_read_label(inode, file->f_path.dentry));

	/* An access mode of 3 allows ioctls alone, and has neither flag. */
	err = citadel_check_content(file, citadel_operations(file->f_mode & FMODE_READ,
							     file->f_mode & FMODE_WRITE) ?:
					  CITADEL_RW);
	return err || !(file->f_mode & FMODE_WRITE) ? err : citadel_before_writing(inode);
}

static noinline int check_open(struct file *file)
{
	return check_access(file) ?: (citadel_current_label() ? check_opening_noticed(file) : 0);
}

static int hook_file_open(struct file *file)
{
	const struct inode *inode = file_inode(file);
	const struct citadel_label *label;

	/* Pairs with relabelling, which marks the inode and then counts its openers. */
	smp_mb__after_atomic();

	label = citadel_inode_label(inode);
	if (likely((file->f_mode & (FMODE_READ | FMODE_WRITE)) == FMODE_READ &&
		   (label == citadel_current_label() ||
		    (!S_ISFIFO(inode->i_mode) && !locks_inode_context(inode) &&
		     citadel_allows(label, CITADEL_READ)))))
		return 0;
	return check_open(file);
}

static int hook_file_post_open(struct file *file, int mask)
{
	struct citadel_domain *domain;

	if (unlikely(S_ISFIFO(file_inode(file)->i_mode)))
		citadel_note_received(file);
	if (likely(citadel_inode_label(file_inode(file)) != CITADEL_MARK(PROCESS)))
		return 0;
	/* The file may be tied to an mm that its process leaves, as a vfork child does. */
	domain = citadel_task(current)->visits[CITADEL_VISIT_LIVE].domain;
	if (domain)
		refcount_inc(&domain->users);
	citadel_file(file)->domain = domain;
	return 0;
}

static int hook_file_receive(struct file *file)
{
	citadel_note_received(file);
	return 0;
}

static inline unsigned long operations_of(int mask)
{
	static const u8 operations[] = {
		[MAY_READ] = CITADEL_READ,
		[MAY_WRITE] = CITADEL_WRITE,
		[MAY_READ | MAY_WRITE] = CITADEL_RW,
	};

	return operations[mask & (MAY_READ | MAY_WRITE)];
}

static int check_permission(struct file *file, int mask)
{
	const struct inode *inode = file_inode(file);

	if (citadel_inode_label(inode) == CITADEL_MARK(DEVICE) && !citadel_current_label() &&
	    !citadel_is_terminal(inode))
		return 0;
	return citadel_check_content(file, operations_of(mask)) ?:
	       (mask & MAY_READ ? citadel_check_taking(file) : 0);
}

/* For an open file that the task may have used lately. */
static noinline int check_again(struct file *file, int mask, const struct citadel_label *label,
				u64 serial)
{
	return citadel_recently_allowed(file, mask, label, serial) ? 0 :
		check_permission(file, mask);
}

/* Called for each read and write, so what usually settles it needs no stack frame. */
static int hook_file_permission(struct file *file, int mask)
{
	const struct inode *inode = file_inode(file);
	const struct citadel_label *label = citadel_inode_label(inode);
	const struct citadel_label *subject = citadel_current_label();
	const struct citadel_file *blob;
	u64 serial;

	if (likely(label == subject))
		return 0;
	blob = citadel_file(file);
	serial = READ_ONCE(blob->serial);
	if (serial)
		return check_again(file, mask, label, serial);
	/* The socket hooks judge what passes through a socket. */
	if (S_ISSOCK(inode->i_mode))
		return 0;
	if (likely(READ_ONCE(blob->label) == subject)) {
		if (label == CITADEL_MARK(ANONYMOUS))
			return 0;
	} else if (mask & MAY_READ) {
		return check_permission(file, mask);
	}
	return citadel_rule_allows(subject, label, operations_of(mask)) ? 0 :
		check_permission(file, mask);
}

static noinline int check_other_use(struct file *file, int mask)
{
	const struct inode *inode = file_inode(file);

	/* A message queue's other readers see it shrink, whoever opened it. */
	if (mask & LSM_USE_TAKE && inode->i_sb->s_magic == MQUEUE_MAGIC)
		return citadel_check_content(file, CITADEL_READ) ?:
		       citadel_meter_label(citadel_known_label(inode, file), "a message queue");
	if (mask & LSM_USE_TAKE)
		return hook_file_permission(file, mask) ?:
		       citadel_prepare_splice(file, mask & LSM_USE_NOWAIT);
	return citadel_check_content(file, operations_of(mask)) ?:
	       (mask & LSM_USE_FLAGS ? citadel_check_flags(file) : 0);
}

/* An event loop comes here for its epoll file at every turn. */
static int hook_file_use(struct file *file, int mask)
{
	const struct citadel_label *label = citadel_inode_label(file_inode(file));
	const struct citadel_label *subject = citadel_current_label();

	if (likely(READ_ONCE(citadel_file(file)->label) == subject &&
		   (label == CITADEL_MARK(ANONYMOUS) ||
		    (label == subject && !citadel_file(file)->original))))
		return 0;
	return check_other_use(file, mask);
}

static void hook_file_pipe(struct file *file, bool for_splice, struct file **real)
{
	if (citadel_is_buffer(file))
		*real = citadel_buffered_pipe(file, for_splice);
}

/* Any mapping can be made readable, but one can be made writable only by mprotect(). */
static int hook_mmap_file(struct file *file, unsigned long reqprot, unsigned long prot,
			  unsigned long flags)
{
	bool write = prot & PROT_WRITE && (flags & MAP_TYPE) != MAP_PRIVATE;
	unsigned long operations = citadel_operations(true, write);

	if (!file || citadel_allows(citadel_inode_label(file_inode(file)), operations))
		return 0;
	return citadel_check_mapping(file, operations);
}

static int hook_mmap_backing_file(struct vm_area_struct *vma, struct file *file,
				  struct file *user_file)
{
	bool write = vma->vm_flags & VM_SHARED && vma->vm_flags & VM_WRITE;

	return citadel_check_content(file, citadel_operations(true, write));
}

static int hook_file_mprotect(struct vm_area_struct *vma, unsigned long reqprot, unsigned long prot)
{
	if (!vma->vm_file || !(vma->vm_flags & VM_SHARED) || !(prot & PROT_WRITE))
		return 0;
	return citadel_check_mapping(vma->vm_file, CITADEL_WRITE);
}

static int hook_file_seek(struct file *file, loff_t offset, int whence)
{
	/* The result may be the file's size. */
	int err = whence == SEEK_SET ? 0 : citadel_check_state(file, CITADEL_READ);

	return err || (whence == SEEK_CUR && !offset) ? err : citadel_check_seek(file);
}

static int hook_file_fcntl(struct file *file, unsigned int command, unsigned long arg)
{
	struct citadel_use use;

	/* Only what concerns the descriptor is allowed on one with O_PATH. */
	if (file->f_mode & FMODE_PATH)
		return 0;

	switch (command) {
	case F_DUPFD:
	case F_DUPFD_CLOEXEC:
	case F_DUPFD_QUERY:
	case F_CREATED_QUERY:
	case F_GETFD:
	case F_SETFD:
	case F_GETFL:
	/* These are judged by their range. */
	case F_SETLK:
	case F_SETLKW:
	case F_OFD_SETLK:
	case F_OFD_SETLKW:
	case F_SETLK64:
	case F_SETLKW64:
		return 0;
	case F_SETFL:
		return citadel_check_flags(file);
	case F_GETLK:
	case F_GETLK64:
	case F_OFD_GETLK:
	case F_GETOWN:
	case F_GETOWN_EX:
	case F_GETSIG:
	case F_GETLEASE:
	case F_GETPIPE_SZ:
	case F_GET_SEALS:
	case F_GET_RW_HINT:
		return citadel_check_state(file, CITADEL_READ);
	case F_SETOWN:
	case F_SETOWN_EX:
	case F_SETSIG:
		/* A release is for its destination, not for whoever these would signal. */
		if (citadel_allows(citadel_inode_label(file_inode(file)), CITADEL_WRITE))
			return 0;
		use = citadel_file_use(file);
		use.no_destination = true;
		return citadel_check_use(&use, CITADEL_WRITE);
	default:
		return citadel_check_state(file, CITADEL_WRITE);
	}
}

static void hook_file_set_fowner(struct file *file)
{
	citadel_file(file)->signaller = citadel_current_label();
}

/* The signal tells of the file, and is what whoever set its owner chose to send. */
static int hook_file_send_sigiotask(struct task_struct *task, struct fown_struct *owner, int signal)
{
	const struct citadel_label *target = citadel_task_label(task), *label;
	const struct file *file = owner->file;

	label = citadel_known_label(file_inode(file), file);
	if (label && !citadel_rule_allows(target, label, CITADEL_LOOKUP))
		return -EACCES;
	return citadel_rule_allows(citadel_file(file)->signaller, target, CITADEL_WRITE) ?
		0 : -EACCES;
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(file_alloc_security, hook_file_alloc_security),
	LSM_HOOK_INIT(file_free_security, hook_file_free_security),
	LSM_HOOK_INIT(file_open, hook_file_open),
	LSM_HOOK_INIT(file_post_open, hook_file_post_open),
	LSM_HOOK_INIT(file_receive, hook_file_receive),
	LSM_HOOK_INIT(file_permission, hook_file_permission),
	LSM_HOOK_INIT(file_use, hook_file_use),
	LSM_HOOK_INIT(file_pipe, hook_file_pipe),
	LSM_HOOK_INIT(mmap_file, hook_mmap_file),
	LSM_HOOK_INIT(mmap_backing_file, hook_mmap_backing_file),
	LSM_HOOK_INIT(file_mprotect, hook_file_mprotect),
	LSM_HOOK_INIT(file_seek, hook_file_seek),
	LSM_HOOK_INIT(file_fcntl, hook_file_fcntl),
	LSM_HOOK_INIT(file_set_fowner, hook_file_set_fowner),
	LSM_HOOK_INIT(file_send_sigiotask, hook_file_send_sigiotask),
};

void __init citadel_add_file_hooks(void)
{
	citadel_add_hooks(hooks);
}
