// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Devices and terminals
 *
 * A device is unlabelled wherever its node is, and no `directory:` row covers it.
 * A pseudo-terminal has the label of the process that opened its master.
 */

#include <linux/tty.h>

#include "state/device.h"
#include "state/file.h"
#include "state/task.h"

#define DEV_NULL	MKDEV(MEM_MAJOR, 3)
#define DEV_ZERO	MKDEV(MEM_MAJOR, 5)
#define DEV_FULL	MKDEV(MEM_MAJOR, 7)
#define DEV_RANDOM	MKDEV(MEM_MAJOR, 8)
#define DEV_URANDOM	MKDEV(MEM_MAJOR, 9)
#define DEV_TTY		MKDEV(TTYAUX_MAJOR, 0)
#define DEV_PTMX	MKDEV(TTYAUX_MAJOR, 2)

/* That of /dev/citadel, once it is registered. */
dev_t citadel_client_devnum __ro_after_init;

/* Returns the terminal that @file is open on, which lasts as long as it, or NULL. */
struct tty_struct *citadel_file_tty(const struct file *file)
{
	const struct tty_file_private *private = file->private_data;

	if (!(file->f_mode & FMODE_OPENED) || !citadel_is_terminal(file_inode(file)))
		return NULL;
	return private ? private->tty : NULL;
}

const struct citadel_label *citadel_terminal_label(const struct file *file, struct tty_struct *tty)
{
	const struct citadel_label *label = READ_ONCE(citadel_file(file)->terminal);
	const struct tty_file_private *private;
	struct tty_struct *master;

	/* One that is hung up carries nothing, and must not show whether it was ever used. */
	if (tty->driver->type == TTY_DRIVER_TYPE_PTY && tty_hung_up_p((struct file *)file))
		return citadel_acting_domain()->label;
	if (label || tty->driver->type != TTY_DRIVER_TYPE_PTY)
		return label == CITADEL_MARK(DEVICE) ? NULL : label;
	master = tty->driver->subtype == PTY_TYPE_MASTER ? tty : tty->link;

	guard(spinlock)(&master->files_lock);
	private = list_first_entry_or_null(&master->tty_files, struct tty_file_private, list);
	/* The master is being opened or closed. */
	if (!private)
		return citadel_acting_domain()->label;
	label = citadel_file(private->file)->label;
	WRITE_ONCE(citadel_file(file)->terminal, label ?: CITADEL_MARK(DEVICE));
	return label;
}

/* Whether it is one that can be opened again, and whose offset means nothing. */
bool citadel_is_stateless_device(const struct inode *inode)
{
	dev_t device = inode->i_rdev;

	return S_ISCHR(inode->i_mode) &&
	       (device == DEV_NULL || device == DEV_ZERO || device == DEV_FULL ||
		device == DEV_RANDOM || device == DEV_URANDOM);
}

/* Returns the operations on @inode that carry no data from one process to another. */
unsigned long citadel_harmless_operations(const struct inode *inode)
{
	if (!S_ISCHR(inode->i_mode))
		return 0;
	switch (inode->i_rdev) {
	case DEV_NULL:
	case DEV_ZERO:
	case DEV_FULL:
	case DEV_TTY:
	case DEV_PTMX:
		return CITADEL_RW;
	case DEV_RANDOM:
	case DEV_URANDOM:
		return CITADEL_READ;
	default:
		return inode->i_rdev == citadel_client_devnum ? CITADEL_RW : 0;
	}
}
