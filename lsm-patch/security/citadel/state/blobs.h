/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Where Citadel's data is in each object's security blob
 */

#ifndef _SECURITY_CITADEL_STATE_BLOBS_H
#define _SECURITY_CITADEL_STATE_BLOBS_H

#include <linux/lsm_hooks.h>

/* lsm.c gives the sizes, and the LSM framework turns them into offsets. */
extern struct lsm_blob_sizes citadel_blob_sizes;

#endif /* _SECURITY_CITADEL_STATE_BLOBS_H */
