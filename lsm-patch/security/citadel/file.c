// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for open files and mappings
 *
 * Each use is judged by the labels of that moment, so it does not matter who
 * opened a descriptor or how it was come by.
 */

#include <linux/fcntl.h>
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/net.h>

#include "anchor.h"
#include "device.h"
#include "file.h"
#include "recent.h"
#include "use.h"

static int hook_file_alloc_security(struct file *file)
{
	citadel_file(file)->label = citadel_current_label();
	return 0;
}

static void hook_file_free_security(struct file *file)
{
	if (unlikely(citadel_file(file)->space))
		citadel_space_put(citadel_file(file)->space);
}

static noinline int check_open(struct file *file)
{
	struct inode *inode = file_inode(file);

	if (unlikely(file->f_mode & FMODE_WRITE && READ_ONCE(citadel_inode(inode)->serial)))
		citadel_forget_program(inode);

	/*
	 * A file that has just been made must not be restarted, and was judged by its
	 * directory. One to be executed is judged as the space to come, when it is read.
	 */
	if (unlikely(file->f_mode & FMODE_CREATED ||
		     file->f_flags & (__O_TMPFILE | __FMODE_EXEC)) &&
	    S_ISREG(inode->i_mode) && !citadel_is_remote(inode->i_sb))
		return PTR_ERR_OR_ZERO(citadel_read_label(inode, file->f_path.dentry));

	/* An access mode of 3 allows ioctls alone, and has neither flag. */
	return citadel_check_content(file, citadel_operations(file->f_mode & FMODE_READ,
							      file->f_mode & FMODE_WRITE) ?:
					   CITADEL_RW);
}

static int hook_file_open(struct file *file)
{
	/* Pairs with relabelling, which marks the inode and then counts its openers. */
	smp_mb__after_atomic();

	if (likely((file->f_mode & (FMODE_READ | FMODE_WRITE)) == FMODE_READ &&
		   citadel_allows(citadel_inode_label(file_inode(file)), CITADEL_READ)))
		return 0;
	return check_open(file);
}

static int hook_file_post_open(struct file *file, int mask)
{
	struct citadel_space *space;

	if (likely(citadel_inode_label(file_inode(file)) != CITADEL_MARK(PROCESS)))
		return 0;
	/* The file may be tied to an mm that its process leaves, as a vfork child does. */
	space = citadel_task(current)->visits[CITADEL_VISIT_LIVE].space;
	if (space)
		refcount_inc(&space->users);
	citadel_file(file)->space = space;
	return 0;
}

static __always_inline unsigned long operations_of(int mask)
{
	static const u8 operations[] = {
		[MAY_READ] = CITADEL_READ,
		[MAY_WRITE] = CITADEL_WRITE,
		[MAY_READ | MAY_WRITE] = CITADEL_RW,
	};

	return operations[mask & (MAY_READ | MAY_WRITE)];
}

static noinline int check_permission(struct file *file, int mask)
{
	const struct inode *inode = file_inode(file);

	if (citadel_inode_label(inode) == CITADEL_MARK(DEVICE) && !citadel_current_label() &&
	    !citadel_is_terminal(inode))
		return 0;
	return citadel_check_content(file, operations_of(mask));
}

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
	/* An event loop comes here for its epoll file at every turn. */
	if (label == CITADEL_MARK(ANONYMOUS) && READ_ONCE(blob->label) == subject)
		return 0;
	serial = READ_ONCE(blob->serial);
	if (serial)
		return check_again(file, mask, label, serial);
	/* The socket hooks judge what passes through a socket. */
	if (S_ISSOCK(inode->i_mode) || citadel_rule_allows(subject, label, operations_of(mask)))
		return 0;
	return check_permission(file, mask);
}

/*
 * @file is the one in the mapping, which for an overlay is in one of its layers.
 * There is no fast path, since it may be a proposed label that is to be judged.
 */
int citadel_check_mapping(struct file *file, unsigned long operations)
{
	const struct path *path = file_user_path(file);
	int err;

	if (likely(!(file->f_mode & FMODE_BACKING)))
		return citadel_check_file_use(file, operations, !sock_from_file(file));

	err = citadel_check_use(&(struct citadel_use){
		.inode = d_inode(path->dentry),
		.dentry = path->dentry,
		.mnt = path->mnt,
		.content = true,
	}, operations);
	if (err || !citadel_inode_label(file_inode(file)))
		return err;
	return citadel_check_file_use(file, operations, true);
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

static int hook_file_mprotect(struct vm_area_struct *vma, unsigned long reqprot,
			      unsigned long prot)
{
	if (!vma->vm_file || !(vma->vm_flags & VM_SHARED) || !(prot & PROT_WRITE))
		return 0;
	return citadel_check_mapping(vma->vm_file, CITADEL_WRITE);
}

static int check_state(struct file *file, unsigned long operations)
{
	return citadel_allows(citadel_inode_label(file_inode(file)), operations) ? 0 :
		citadel_check_file_use(file, operations, false);
}

static int hook_file_tell(struct file *file)
{
	return check_state(file, CITADEL_READ);
}

/* Setting a lock also tells whether someone else has one there. */
static int hook_file_lock_range(struct file *file)
{
	return check_state(file, CITADEL_RW);
}

static int hook_file_fcntl(struct file *file, unsigned int command, unsigned long arg)
{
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
	case F_SETFL:
	/* These are judged by their range. */
	case F_SETLK:
	case F_SETLKW:
	case F_OFD_SETLK:
	case F_OFD_SETLKW:
	case F_SETLK64:
	case F_SETLKW64:
		return 0;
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
		return check_state(file, CITADEL_READ);
	case F_SETOWN:
	case F_SETOWN_EX:
	case F_SETSIG:
		/* A release is for its destination, not for whoever these would signal. */
		if (citadel_allows(citadel_inode_label(file_inode(file)), CITADEL_WRITE))
			return 0;
		return citadel_check_use(&(struct citadel_use){
			.inode = file_inode(file),
			.dentry = file->f_path.dentry,
			.mnt = file->f_path.mnt,
			.file = file,
			.placeless = true,
		}, CITADEL_WRITE);
	default:
		return check_state(file, CITADEL_WRITE);
	}
}

/*
 * The label of an object, for a hook that can neither sleep nor be restarted. It
 * may be the CHANGING or DAMAGED mark, from which nothing flows. @file may be NULL.
 */
const struct citadel_label *citadel_known_label(const struct inode *inode, const struct file *file)
{
	const struct citadel_label *label = citadel_inode_label(inode);

	if (file && label == CITADEL_MARK(ANONYMOUS))
		return READ_ONCE(citadel_file(file)->label);
	if (label == CITADEL_MARK(CHANGING) || label == CITADEL_MARK(DAMAGED))
		return label;
	return citadel_is_mark(label) ? NULL : label;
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
	LSM_HOOK_INIT(file_permission, hook_file_permission),
	LSM_HOOK_INIT(mmap_file, hook_mmap_file),
	LSM_HOOK_INIT(mmap_backing_file, hook_mmap_backing_file),
	LSM_HOOK_INIT(file_mprotect, hook_file_mprotect),
	LSM_HOOK_INIT(file_tell, hook_file_tell),
	LSM_HOOK_INIT(file_lock_range, hook_file_lock_range),
	LSM_HOOK_INIT(file_fcntl, hook_file_fcntl),
	LSM_HOOK_INIT(file_set_fowner, hook_file_set_fowner),
	LSM_HOOK_INIT(file_send_sigiotask, hook_file_send_sigiotask),
};

void __init citadel_add_file_hooks(void)
{
	citadel_add_hooks(hooks);
}
