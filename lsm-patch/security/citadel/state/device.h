/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Devices and terminals
 */

#ifndef _SECURITY_CITADEL_STATE_DEVICE_H
#define _SECURITY_CITADEL_STATE_DEVICE_H

#include <linux/fs.h>
#include <linux/major.h>

#include "state/label.h"

struct tty_struct;

extern dev_t citadel_client_devnum;

static inline bool citadel_is_terminal(const struct inode *inode)
{
	unsigned int major = imajor(inode);

	return S_ISCHR(inode->i_mode) &&
	       (major == TTY_MAJOR || major == TTYAUX_MAJOR || major == UNIX98_PTY_SLAVE_MAJOR);
}

bool citadel_is_stateless_device(const struct inode *inode);
struct tty_struct *citadel_file_tty(const struct file *file);
const struct citadel_label *citadel_terminal_label(const struct file *file, struct tty_struct *tty);
unsigned long citadel_harmless_operations(const struct inode *inode);

#endif /* _SECURITY_CITADEL_STATE_DEVICE_H */
