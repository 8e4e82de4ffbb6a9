// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for ioctls
 *
 * An ioctl can do anything, so one that is not listed here counts as a flow both
 * ways with its file and with the rest of the machine.
 */

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <linux/fiemap.h>
#include <linux/net.h>
#include <linux/random.h>
#include <linux/sockios.h>

#include "change/private_copy.h"
#include "decide/file.h"
#include "decide/socket.h"
#include "hooks/hooks.h"
#include "state/device.h"

enum effect {
	EFFECT_NONE,
	EFFECT_SETS_FLAGS,
	EFFECT_READS,
	EFFECT_WRITES,
	/* It acts as if typed, or on another process: no release covers that. */
	EFFECT_TYPES,
	EFFECT_READS_NETWORK,
	EFFECT_WRITES_NETWORK,
	EFFECT_UNKNOWN,
};

static enum effect terminal_effect(unsigned int command)
{
	switch (command) {
	case TCSETS:
	case TCSETSW:
	case TCSETSF:
	case TCSETS2:
	case TCSETSW2:
	case TCSETSF2:
	case TCFLSH:
	case TCSBRK:
	case TCXONC:
	case TIOCNOTTY:
	case TIOCSPGRP:
	case TIOCSWINSZ:
		return EFFECT_WRITES;
	case TIOCGPTPEER:
	case TIOCPKT:
	case TIOCSCTTY:
	case TIOCSIG:
	case TIOCSPTLCK:
	case TIOCSTI:
		return EFFECT_TYPES;
	default:
		return EFFECT_UNKNOWN;
	}
}

static enum effect socket_effect(unsigned int command)
{
	switch (command) {
	case SIOCATMARK:
	case SIOCOUTQNSD:
		return EFFECT_READS;
	case SIOCGIFADDR:
	case SIOCGIFCONF:
	case SIOCGIFFLAGS:
	case SIOCGIFHWADDR:
	case SIOCGIFINDEX:
	case SIOCGIFMTU:
	case SIOCGIFNAME:
	case SIOCGIFNETMASK:
		return EFFECT_READS_NETWORK;
	case SIOCSIFFLAGS:
		return EFFECT_WRITES_NETWORK;
	default:
		return EFFECT_UNKNOWN;
	}
}

static enum effect effect_of(struct file *file, unsigned int command)
{
	switch (command) {
	case FIOCLEX:
	case FIONCLEX:
		return EFFECT_NONE;
	case FIOASYNC:
	case FIONBIO:
		return EFFECT_SETS_FLAGS;
	case FIGETBSZ:
	case FIONREAD:
	case FIOQSIZE:
	case FS_IOC_FIEMAP:
	case FS_IOC_FSGETXATTR:
	case FS_IOC_GETFLAGS:
	case FS_IOC_GETVERSION:
	case FS_IOC32_GETFLAGS:
	case FS_IOC32_GETVERSION:
	case RNDGETENTCNT:
	/* Programs ask these of any file, to learn whether it is a terminal. */
	case TCGETS:
	case TCGETS2:
	case TIOCGPGRP:
	case TIOCGPTN:
	case TIOCGSID:
	case TIOCGWINSZ:
	case TIOCOUTQ:
		return EFFECT_READS;
	/* The VFS asks about the other file of these itself. */
	case FICLONE:
	case FICLONERANGE:
	/* Not FS_IOC_FSSETXATTR, since the project that it names shows in the quotas. */
	case FS_IOC_SETFLAGS:
	case FS_IOC32_SETFLAGS:
		return EFFECT_WRITES;
	}
	if (citadel_file_tty(file))
		return terminal_effect(command);
	return sock_from_file(file) ? socket_effect(command) : EFFECT_UNKNOWN;
}

static int hook_file_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	int err = citadel_check_fs_ioctl(file, command);
	struct citadel_use use;

	if (err || (!citadel_current_label() && !citadel_inode_label(file_inode(file))))
		return err;

	use = citadel_file_use(file);
	use.content = true;
	switch (effect_of(file, command)) {
	case EFFECT_NONE:
		return 0;
	case EFFECT_SETS_FLAGS:
		return citadel_check_flags(file);
	case EFFECT_READS:
		return citadel_check_use(&use, CITADEL_READ);
	case EFFECT_WRITES:
		return citadel_check_use(&use, CITADEL_WRITE);
	case EFFECT_TYPES:
		use.no_destination = true;
		return citadel_check_use(&use, CITADEL_RW);
	case EFFECT_READS_NETWORK:
		return citadel_check_network(sock_from_file(file)->sk, CITADEL_READ);
	case EFFECT_WRITES_NETWORK:
		return citadel_check_network(sock_from_file(file)->sk, CITADEL_WRITE);
	default:
		return citadel_check_use(&use, CITADEL_RW) ?:
		       citadel_check_label(NULL, "an ioctl that is not understood", CITADEL_RW);
	}
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(file_ioctl, hook_file_ioctl),
	LSM_HOOK_INIT(file_ioctl_compat, hook_file_ioctl),
};

void __init citadel_add_ioctl_hooks(void)
{
	citadel_add_hooks(hooks);
}
