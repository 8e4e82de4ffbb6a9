/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Replacing the data key behind the gate. Of a former one the vault keeps only what it needs to
 * answer a kernel that still has that pin, and to read the claims of the log's older blocks.
 */
#ifndef CITADEL_MONITOR_CRYPTO_ROTATION_H
#define CITADEL_MONITOR_CRYPTO_ROTATION_H

#include "common/formats/keys.h"
#include "monitor/crypto/wrapped.h"

/* Part of the heads' format. */
#define MAX_FORMER_KEYS 8

/* The former keys, which only the present data key opens. */
struct wrapped_former {
	uint8_t bytes[1 + MAX_FORMER_KEYS * 3 * KEY_SIZE + WRAPPING_SIZE];
};

/*
 * Opens a struct succession, and holds its keys ready. The caller writes @next to the disk and
 * wipes it. @link is the link key that comes from it.
 */
MUST_CHECK bool rotation_stage(ProtobufCBinaryData sealed, struct keys *next,
			       uint8_t link[KEY_SIZE]);

/* Puts those keys in the place of the present ones. */
MUST_CHECK bool rotation_switch(struct wrapped_former *former);

/* After vault_set_keys(), for a store that has been rotated. */
MUST_CHECK bool rotation_recall(const struct wrapped_former *former);

#endif
