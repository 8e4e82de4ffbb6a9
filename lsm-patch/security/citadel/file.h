/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Hooks for open files and mappings
 */

#ifndef _SECURITY_CITADEL_FILE_H
#define _SECURITY_CITADEL_FILE_H

#include <linux/fs.h>

#include "task.h"

struct citadel_file {
	/*
	 * That of its offset and status flags, and the object's if the inode cannot hold
	 * one. It is its opener's, until a process that alone holds it changes label.
	 */
	const struct citadel_label *label;
	/* 0 until a task remembers a ruling for it, and then unique since boot. */
	u64 serial;
	/* That of whoever chose where its signals go. */
	const struct citadel_label *signaller;
	/* For a seq_file, that of whoever last used its buffer, under whose lock this is. */
	const struct citadel_label *reader;
	/* For a pseudo-terminal that has been used, its label; or the DEVICE mark for none. */
	const struct citadel_label *terminal;
	/* In /proc/PID, the space that it was opened on. Holds a reference. */
	struct citadel_space *space;
	/* For a private copy, the open file that it stands for. Holds a reference. */
	struct file *original;
	/* It was not opened under its label, but copied or taken along. */
	bool carried;
};

static inline struct citadel_file *citadel_file(const struct file *file)
{
	return file->f_security + citadel_blob_sizes.lbs_file;
}

const struct citadel_label *citadel_known_label(const struct inode *inode, const struct file *file);
int citadel_check_mapping(struct file *file, unsigned long operations);

#endif /* _SECURITY_CITADEL_FILE_H */
