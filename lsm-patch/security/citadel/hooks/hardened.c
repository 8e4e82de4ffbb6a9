// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for a host whose root is not trusted
 *
 * With citadel.hardened=1 nobody can get at data underneath the file systems.
 * Lockdown does the same for the kernel's memory.
 */

#include <linux/bpf.h>
#include <linux/io_uring/cmd.h>
#include <linux/kstrtox.h>
#include <linux/major.h>
#include <linux/nvme_ioctl.h>
#include <linux/perf_event.h>
#include <scsi/sg.h>

#include "compat.h"
#include "decide/flow.h"
#include "hooks/hooks.h"

static bool hardened __ro_after_init;

static int __init set_hardened(char *value)
{
	/* Anything but a clear no is a yes. */
	if (kstrtobool(value, &hardened))
		hardened = true;
	return 1;
}
__setup("citadel.hardened=", set_hardened);

bool citadel_is_hardened(void)
{
	return hardened;
}

static int refuse(struct file *file, const char *name)
{
	return citadel_refuse(&(struct citadel_object){
		.dentry = file ? file->f_path.dentry : NULL,
		.mnt = file ? file->f_path.mnt : NULL,
		.name = name,
	}, -EPERM, "the host is hardened");
}

/* Mounting is not affected: it opens a block device without this hook. */
static int hook_file_open(struct file *file)
{
	const struct inode *inode = file_inode(file);

	if (S_ISBLK(inode->i_mode) ||
	    (S_ISCHR(inode->i_mode) &&
	     (imajor(inode) == SCSI_GENERIC_MAJOR || imajor(inode) == MTD_CHAR_MAJOR)))
		return refuse(file, NULL);
	return 0;
}

/* Some character devices, whose majors vary, pass commands through to a disk. */
static int hook_file_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	if (!S_ISCHR(file_inode(file)->i_mode))
		return 0;
	return command == SG_IO || _IOC_TYPE(command) == _IOC_TYPE(NVME_IOCTL_ID) ?
		refuse(file, NULL) : 0;
}

#ifdef CONFIG_IO_URING
static int hook_uring_cmd(struct io_uring_cmd *command)
{
	return S_ISCHR(file_inode(command->file)->i_mode) ? refuse(command->file, NULL) : 0;
}
#endif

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
	LSM_HOOK_INIT(file_ioctl, hook_file_ioctl),
	LSM_HOOK_INIT(file_ioctl_compat, hook_file_ioctl),
	LSM_HOOK_INIT(swap_on, hook_swap_on),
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
	if (hardened)
		citadel_add_hooks(hooks);
}
