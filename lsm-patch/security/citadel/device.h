/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Devices and terminals
 */

#ifndef _SECURITY_CITADEL_DEVICE_H
#define _SECURITY_CITADEL_DEVICE_H

#include "flow.h"

struct tty_struct;

struct tty_struct *citadel_file_tty(const struct file *file);
unsigned long citadel_describe_device(struct inode *inode, const struct file *file,
				      struct citadel_object *object, unsigned long operations);

#endif /* _SECURITY_CITADEL_DEVICE_H */
