/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - What is kept for each open file
 */

#ifndef _SECURITY_CITADEL_STATE_FILE_H
#define _SECURITY_CITADEL_STATE_FILE_H

#include <linux/fs.h>

#include "state/blobs.h"
#include "state/label.h"

struct citadel_domain;

/**
 * struct citadel_file - Citadel's part of an open file
 * @label: that of its offset and status flags, and the object's if the inode cannot
 *	hold one. It is its opener's, until a process that alone holds it changes label
 * @serial: 0 until a task remembers a reservation for it, and then unique since boot
 * @signaller: the label of whoever chose where its signals go, under f_owner's lock
 * @reader: for a seq_file, the label of whoever last used its buffer, under that one's lock
 * @terminal: for a pseudo-terminal that has been used, its label; or the DEVICE mark for none
 * @domain: in /proc/PID, the domain that it was opened on. Holds a reference
 * @original: for a private copy, the open file that it stands for. Holds a reference
 * @carried: it was not opened under @label, but copied or taken along
 * @borrowed: the latch of a hardened host waits for it to be closed
 *
 * @label, @serial and @terminal are read and written whole, with no lock. @domain
 * and @original are set before the file has a descriptor.
 */
struct citadel_file {
	const struct citadel_label *label;
	u64 serial;
	const struct citadel_label *signaller;
	const struct citadel_label *reader;
	const struct citadel_label *terminal;
	struct citadel_domain *domain;
	struct file *original;
	bool carried;
	bool borrowed;
};

static inline struct citadel_file *citadel_file(const struct file *file)
{
	return file->f_security + citadel_blob_sizes.lbs_file;
}

#endif /* _SECURITY_CITADEL_STATE_FILE_H */
