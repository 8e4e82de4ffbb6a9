/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The labels of System V IPC objects
 */

#ifndef _SECURITY_CITADEL_STATE_IPC_H
#define _SECURITY_CITADEL_STATE_IPC_H

#include <linux/ipc.h>

#include "state/blobs.h"
#include "state/label.h"

/**
 * struct citadel_ipc - Citadel's part of a System V IPC object
 * @label: its creator's. It is set before anyone can find the object, and never changes
 */
struct citadel_ipc {
	const struct citadel_label *label;
};

static inline struct citadel_ipc *citadel_ipc(const struct kern_ipc_perm *ipc)
{
	return ipc->security + citadel_blob_sizes.lbs_ipc;
}

#endif /* _SECURITY_CITADEL_STATE_IPC_H */
