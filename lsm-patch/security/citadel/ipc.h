/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Hooks for System V IPC and keys
 */

#ifndef _SECURITY_CITADEL_IPC_H
#define _SECURITY_CITADEL_IPC_H

#include "label.h"

struct citadel_ipc {
	const struct citadel_label *label;
};

#endif /* _SECURITY_CITADEL_IPC_H */
