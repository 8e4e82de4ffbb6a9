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
 * @label: its creator's
 * @private_key: only processes with that label can find it by its key
 *
 * Both are set before anyone can find the object, and never change.
 */
struct citadel_ipc {
	const struct citadel_label *label;
	bool private_key;
};

static inline struct citadel_ipc *citadel_ipc(const struct kern_ipc_perm *ipc)
{
	return ipc->security + citadel_blob_sizes.lbs_ipc;
}

#endif /* _SECURITY_CITADEL_STATE_IPC_H */
