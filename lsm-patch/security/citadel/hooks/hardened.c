// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for a host whose root is not trusted
 *
 * On a hardened host nobody can get at data underneath the file systems. Lockdown
 * does the same for the kernel's memory. What an initramfs needs is refused from
 * the latch on, and the rest from the start: see decide/latch.c.
 */

#include <linux/bpf.h>
#include <linux/fs_context.h>
#include <linux/io_uring/cmd.h>
#include <linux/kernel_read_file.h>
#include <linux/key.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <linux/perf_event.h>

#include "compat.h"
#include "decide/flow.h"
#include "decide/hardening.h"
#include "hooks/hooks.h"

/* It is not in <linux/magic.h>. */
#define CONFIGFS_MAGIC	0x62656570

#define DEV_MEM		MKDEV(MEM_MAJOR, 1)
#define DEV_PORT	MKDEV(MEM_MAJOR, 4)

static int refuse(struct file *file, const char *name)
{
	return citadel_refuse(&(struct citadel_object){
		.dentry = file ? file->f_path.dentry : NULL,
		.mnt = file ? file->f_path.mnt : NULL,
		.name = name,
	}, -EPERM, "the host is hardened");
}

/* Nothing in securityfs is ever renamed. */
static int check_security_file(const struct dentry *dentry)
{
	while (!IS_ROOT(dentry->d_parent))
		dentry = dentry->d_parent;
	return citadel_check_safe(CITADEL_KIND_SECURITY_FOLDER, dentry->d_name.name);
}

/* It goes by the file system's type and the path within it, wherever that is mounted. */
static int check_setting(struct file *file)
{
	const char *type = file_inode(file)->i_sb->s_type->name;
	char buffer[CITADEL_MAX_OBJECT_NAME];
	size_t room = strlen(type);
	char *path = dentry_path_raw(file->f_path.dentry, buffer + room, sizeof(buffer) - room);

	if (IS_ERR(path))
		return refuse(file, NULL);
	return citadel_check_safe_or_early(CITADEL_KIND_SETTING, memcpy(path - room, type, room),
					   file);
}

static int hook_file_open(struct file *file)
{
	const struct inode *inode = file_inode(file);
	const struct super_block *sb = inode->i_sb;

	if (S_ISBLK(inode->i_mode))
		return citadel_borrow(file) ? 0 : refuse(file, NULL);
	if (S_ISCHR(inode->i_mode) && (inode->i_rdev == DEV_MEM || inode->i_rdev == DEV_PORT))
		return refuse(file, NULL);

	switch (sb->s_magic) {
	case SECURITYFS_MAGIC:
		return S_ISREG(inode->i_mode) ? check_security_file(file->f_path.dentry) : 0;
	case CONFIGFS_MAGIC:
	case DEBUGFS_MAGIC:
	case PROC_SUPER_MAGIC:
	case SYSFS_MAGIC:
		return file->f_mode & FMODE_WRITE ? check_setting(file) : 0;
	}
	if (citadel_may_open_stored() || sb->s_flags & SB_NOUSER ||
	    citadel_stores_nothing(sb->s_type))
		return 0;
	return citadel_throw_latch();
}

static int hook_file_open_chrdev(struct file *file, const char *driver)
{
	return citadel_check_safe_or_early(CITADEL_KIND_DEVICE, driver, file);
}

static int hook_bdev_open_raw(dev_t device)
{
	return citadel_is_latched() ? refuse(NULL, "a disk, for a driver's use") : 0;
}

static int hook_file_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	char family[sizeof("0x00")];
	int err;

	if (citadel_is_safe_ioctl(command))
		return 0;
	snprintf(family, sizeof(family), "0x%02x", _IOC_TYPE(command));
	err = citadel_check_safe_or_early(CITADEL_KIND_IOCTL, family, NULL);
	/* Programs try a device's commands on any file, and go on after this error. */
	return err && !S_ISCHR(file_inode(file)->i_mode) ? -ENOTTY : err;
}

#ifdef CONFIG_IO_URING
static int hook_uring_cmd(struct io_uring_cmd *command)
{
	return S_ISCHR(file_inode(command->file)->i_mode) ? refuse(command->file, NULL) : 0;
}
#endif

static int hook_fs_context_create(struct fs_context *fc)
{
	return citadel_stores_nothing(fc->fs_type) ? 0 :
		citadel_check_safe_or_early(CITADEL_KIND_FILE_SYSTEM, fc->fs_type->name, NULL);
}

/* The options of other types cannot lead to a disk's labelled files, or are the owner's affair. */
static int hook_fs_context_parse_param(struct fs_context *fc, struct fs_parameter *option)
{
	static const char *const types[] = { "btrfs", "ext2", "ext3", "ext4", "xfs" };
	char text[CITADEL_MAX_OBJECT_NAME];

	if (match_string(types, ARRAY_SIZE(types), fc->fs_type->name) < 0)
		return -ENOPARAM;
	if (option->type == fs_value_is_flag)
		strscpy(text, option->key);
	else if (option->type == fs_value_is_string)
		snprintf(text, sizeof(text), "%s=%s", option->key, option->string);
	else
		return refuse(NULL, "a mount option that is not text");
	return citadel_check_safe_or_early(CITADEL_KIND_MOUNT_OPTION, text, NULL) ?: -ENOPARAM;
}

static int hook_kernel_module_load(const char *name)
{
	return citadel_check_safe_or_early(CITADEL_KIND_MODULE, name, NULL);
}

#ifdef CONFIG_KEYS
/*
 * The kernel trusts the keys in these to sign modules, and fills them from firmware
 * variables. Unless shim has run, root can have set one of those.
 */
static int hook_key_permission(key_ref_t reference, const struct cred *cred,
			       enum key_need_perm need)
{
	const char *name = key_ref_to_ptr(reference)->description;

	if (need != KEY_NEED_WRITE || !name ||
	    (strcmp(name, ".machine") && strcmp(name, ".platform")))
		return 0;
	return citadel_check_safe(CITADEL_KIND_KEYRING, name);
}
#endif

/* Lockdown leaves kexec of a signed kernel, with a command line and initramfs of root's. */
static int hook_kernel_read_file(struct file *file, enum kernel_read_file_id id, bool contents)
{
	return id == READING_KEXEC_IMAGE ? refuse(NULL, "kexec") : 0;
}

/* Root would choose the key of encrypted swap, so that is no better. */
static int hook_swap_on(struct file *file)
{
	return refuse(file, NULL);
}

#ifdef CONFIG_BPF_SYSCALL
/* Lockdown leaves programs that read sockets, and the memory of other processes. */
static int hook_bpf(int command, union bpf_attr *attr, unsigned int size)
{
	return command == BPF_PROG_LOAD ? refuse(NULL, "BPF") : 0;
}
#endif

#ifdef CONFIG_PERF_EVENTS
/* Lockdown leaves the sampling of user stacks across a whole CPU. */
static int hook_perf_event_open(CITADEL_PERF_OPEN_ARGS(type))
{
	return type == PERF_SECURITY_CPU ? refuse(NULL, "perf events") : 0;
}
#endif

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(file_open, hook_file_open),
	LSM_HOOK_INIT(file_open_chrdev, hook_file_open_chrdev),
	LSM_HOOK_INIT(file_free_security, citadel_give_back),
	LSM_HOOK_INIT(bdev_open_raw, hook_bdev_open_raw),
	LSM_HOOK_INIT(file_ioctl, hook_file_ioctl),
	LSM_HOOK_INIT(file_ioctl_compat, hook_file_ioctl),
	LSM_HOOK_INIT(fs_context_create, hook_fs_context_create),
	LSM_HOOK_INIT(fs_context_parse_param, hook_fs_context_parse_param),
	LSM_HOOK_INIT(kernel_module_load, hook_kernel_module_load),
	LSM_HOOK_INIT(kernel_read_file, hook_kernel_read_file),
	LSM_HOOK_INIT(swap_on, hook_swap_on),
#ifdef CONFIG_KEYS
	LSM_HOOK_INIT(key_permission, hook_key_permission),
#endif
#ifdef CONFIG_IO_URING
	LSM_HOOK_INIT(uring_cmd, hook_uring_cmd),
#endif
#ifdef CONFIG_BPF_SYSCALL
	LSM_HOOK_INIT(bpf, hook_bpf),
#endif
#ifdef CONFIG_PERF_EVENTS
	LSM_HOOK_INIT(perf_event_open, hook_perf_event_open),
#endif
};

void __init citadel_add_hardened_hooks(void)
{
	if (citadel_is_hardened())
		citadel_add_hooks(hooks);
}
