// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for the ioctls of file systems
 *
 * ioctl.c judges an ioctl as a use of the file that it is made on. But a file system
 * can take one on any file as an order to read or change others, past all their
 * hooks. So where files can have labels, an ioctl is refused to everyone unless it
 * is listed here. Each of these keeps to its own file, or has the others checked,
 * or moves blocks about without showing them.
 */

#include <asm/ioctls.h>
#include <linux/btrfs.h>
#include <linux/ext4.h>
#include <linux/falloc.h>
#include <linux/fiemap.h>
#include <linux/fscrypt.h>
#include <linux/fsverity.h>

#include "decide/file.h"
#include "hooks/hooks.h"

/* A 32-bit program's commands differ only in their size, which this leaves out. */
#define ID(command)	((u16)((command) & GENMASK(_IOC_SIZESHIFT - 1, 0)))
/* XFS keeps its header to itself. */
#define XFS_ID(number)	ID(_IO('X', number))

static const u16 safe_everywhere[] = {
	ID(FIBMAP), ID(FICLONE), ID(FICLONERANGE), ID(FIDEDUPERANGE), ID(FIFREEZE), ID(FIGETBSZ),
	ID(FITHAW), ID(FITRIM), ID(FS_IOC_FIEMAP),
	ID(FS_IOC_FSGETXATTR), ID(FS_IOC_FSSETXATTR), ID(FS_IOC_GETFLAGS), ID(FS_IOC_SETFLAGS),
	ID(FS_IOC_GETFSLABEL), ID(FS_IOC_SETFSLABEL), ID(FS_IOC_GETFSSYSFSPATH),
	ID(FS_IOC_GETFSUUID), ID(FS_IOC_GETVERSION), ID(FS_IOC_SETVERSION),
	ID(FS_IOC_RESVSP), ID(FS_IOC_RESVSP64), ID(FS_IOC_UNRESVSP), ID(FS_IOC_UNRESVSP64),
	ID(FS_IOC_ZERO_RANGE),
	ID(FS_IOC_ADD_ENCRYPTION_KEY), ID(FS_IOC_GET_ENCRYPTION_KEY_STATUS),
	ID(FS_IOC_GET_ENCRYPTION_NONCE), ID(FS_IOC_GET_ENCRYPTION_POLICY),
	ID(FS_IOC_GET_ENCRYPTION_POLICY_EX), ID(FS_IOC_GET_ENCRYPTION_PWSALT),
	ID(FS_IOC_REMOVE_ENCRYPTION_KEY), ID(FS_IOC_REMOVE_ENCRYPTION_KEY_ALL_USERS),
	ID(FS_IOC_SET_ENCRYPTION_POLICY),
	ID(FS_IOC_ENABLE_VERITY), ID(FS_IOC_MEASURE_VERITY), ID(FS_IOC_READ_VERITY_METADATA),
};

/* Not SWAP_BOOT, which exchanges a file's data with that of an inode that has no label. */
static const u16 safe_on_ext4[] = {
	ID(EXT4_IOC_ALLOC_DA_BLKS), ID(EXT4_IOC_CHECKPOINT), ID(EXT4_IOC_CLEAR_ES_CACHE),
	ID(EXT4_IOC_GETFSUUID), ID(EXT4_IOC_GETSTATE), ID(EXT4_IOC_GETVERSION),
	ID(EXT4_IOC_GET_ES_CACHE), ID(EXT4_IOC_GROUP_ADD), ID(EXT4_IOC_GROUP_EXTEND),
	ID(EXT4_IOC_MIGRATE), ID(EXT4_IOC_MOVE_EXT), ID(EXT4_IOC_PRECACHE_EXTENTS),
	ID(EXT4_IOC_RESIZE_FS), ID(EXT4_IOC_SETFSUUID), ID(EXT4_IOC_SETVERSION),
	ID(EXT4_IOC_SHUTDOWN),
};

/* Not those that take a handle or an inode's number, list inodes, or name a file's parents. */
static const u16 safe_on_xfs[] = {
	XFS_ID(30),				/* DIOINFO */
	XFS_ID(38), XFS_ID(44), XFS_ID(56),	/* GETBMAP */
	XFS_ID(45),				/* FSGETXATTRA */
	XFS_ID(58),				/* FREE_EOFBLOCKS */
	XFS_ID(61),				/* AG_GEOMETRY */
	XFS_ID(100), XFS_ID(124), XFS_ID(126),	/* FSGEOMETRY */
	XFS_ID(104), XFS_ID(105), XFS_ID(106),	/* making a handle */
	XFS_ID(109),				/* SWAPEXT */
	XFS_ID(110), XFS_ID(111), XFS_ID(112),	/* FSGROWFS */
	XFS_ID(113),				/* FSCOUNTS */
	XFS_ID(114), XFS_ID(115),		/* SET_RESBLKS, GET_RESBLKS */
	XFS_ID(125),				/* GOINGDOWN */
	XFS_ID(129), XFS_ID(130), XFS_ID(131),	/* EXCHANGE_RANGE, START_COMMIT, COMMIT_RANGE */
};

/*
 * Not SEND, nor those that tell where a file or a subvolume is without asking whether its
 * directory may be read. INO_LOOKUP does ask, and TREE_SEARCH comes to hook_sb_search() if
 * it would reach files. Not ENCODED_READ, which gives all of an extent, though the file may
 * have only a part. A snapshot keeps its files' labels.
 */
static const u16 safe_on_btrfs[] = {
	ID(BTRFS_IOC_DEFAULT_SUBVOL), ID(BTRFS_IOC_SET_RECEIVED_SUBVOL),
	ID(BTRFS_IOC_SNAP_CREATE), ID(BTRFS_IOC_SNAP_CREATE_V2), ID(BTRFS_IOC_SNAP_DESTROY),
	ID(BTRFS_IOC_SNAP_DESTROY_V2), ID(BTRFS_IOC_SUBVOL_CREATE), ID(BTRFS_IOC_SUBVOL_CREATE_V2),
	ID(BTRFS_IOC_SUBVOL_GETFLAGS), ID(BTRFS_IOC_SUBVOL_SETFLAGS),
	ID(BTRFS_IOC_INO_LOOKUP), ID(BTRFS_IOC_TREE_SEARCH),
	ID(BTRFS_IOC_DEFRAG), ID(BTRFS_IOC_DEFRAG_RANGE),
	ID(BTRFS_IOC_START_SYNC), ID(BTRFS_IOC_SYNC), ID(BTRFS_IOC_WAIT_SYNC),
	ID(BTRFS_IOC_DEV_INFO), ID(BTRFS_IOC_FS_INFO), ID(BTRFS_IOC_GET_DEV_STATS),
	ID(BTRFS_IOC_GET_FEATURES), ID(BTRFS_IOC_SPACE_INFO),
	ID(BTRFS_IOC_ADD_DEV), ID(BTRFS_IOC_DEV_REPLACE), ID(BTRFS_IOC_RESIZE),
	ID(BTRFS_IOC_RM_DEV), ID(BTRFS_IOC_RM_DEV_V2),
	ID(BTRFS_IOC_BALANCE_CTL), ID(BTRFS_IOC_BALANCE_PROGRESS), ID(BTRFS_IOC_BALANCE_V2),
	ID(BTRFS_IOC_SCRUB), ID(BTRFS_IOC_SCRUB_CANCEL), ID(BTRFS_IOC_SCRUB_PROGRESS),
	ID(BTRFS_IOC_QGROUP_ASSIGN), ID(BTRFS_IOC_QGROUP_CREATE), ID(BTRFS_IOC_QGROUP_LIMIT),
	ID(BTRFS_IOC_QUOTA_CTL), ID(BTRFS_IOC_QUOTA_RESCAN), ID(BTRFS_IOC_QUOTA_RESCAN_STATUS),
	ID(BTRFS_IOC_QUOTA_RESCAN_WAIT),
};

static const struct file_system {
	unsigned long magic;
	/* The _IOC_TYPE() of its own commands. */
	u8 family;
	const u16 *safe;
	size_t count;
} file_systems[] = {
	{ EXT4_SUPER_MAGIC, 'f', safe_on_ext4, ARRAY_SIZE(safe_on_ext4) },
	{ XFS_SUPER_MAGIC, 'X', safe_on_xfs, ARRAY_SIZE(safe_on_xfs) },
	{ BTRFS_SUPER_MAGIC, BTRFS_IOCTL_MAGIC, safe_on_btrfs, ARRAY_SIZE(safe_on_btrfs) },
};

static bool is_listed(unsigned int command, const u16 *list, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (list[i] == ID(command))
			return true;
	return false;
}

static int refuse(struct dentry *dentry, struct vfsmount *mnt, int err)
{
	return citadel_refuse(&(struct citadel_object){ .dentry = dentry, .mnt = mnt }, err,
			      "that ioctl could reach other files, whatever their labels");
}

/*
 * Programs try one file system's commands on another's files, and go on after ENOTTY.
 * So that is the error, unless the command is surely meant for this one.
 */
static int check_command(struct file *file, unsigned int command)
{
	unsigned long magic = file_inode(file)->i_sb->s_magic;

	for (size_t i = 0; i < ARRAY_SIZE(file_systems); i++) {
		const struct file_system *known = &file_systems[i];

		if (known->magic != magic)
			continue;
		if (is_listed(command, known->safe, known->count))
			return 0;
		return _IOC_TYPE(command) == known->family ?
			refuse(file->f_path.dentry, file->f_path.mnt, -EPERM) : -ENOTTY;
	}
	return refuse(file->f_path.dentry, file->f_path.mnt, -ENOTTY);
}

int citadel_check_fs_ioctl(struct file *file, unsigned int command)
{
	const struct inode *inode = file_inode(file);

	/* FIONREAD and the like share their family with terminals, and reach no other file. */
	if (_IOC_TYPE(command) == _IOC_TYPE(FIONREAD) || special_file(inode->i_mode) ||
	    !file->f_op->unlocked_ioctl || !citadel_has_label_xattr(inode) ||
	    is_listed(command, safe_everywhere, ARRAY_SIZE(safe_everywhere)))
		return 0;
	return check_command(file, command);
}

static int hook_sb_search(struct super_block *sb)
{
	return refuse(sb->s_root, NULL, -EPERM);
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(sb_search, hook_sb_search),
};

void __init citadel_add_fs_ioctl_hooks(void)
{
	citadel_add_hooks(hooks);
}
