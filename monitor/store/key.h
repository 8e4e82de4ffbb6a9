/* SPDX-License-Identifier: Apache-2.0 */
/* The file that holds the data key: the one part of the store that depends on the host. */
#ifndef CITADEL_STORE_KEY_H
#define CITADEL_STORE_KEY_H

#include "monitor/store/box.h"

#define DATA_KEY_SIZE crypto_kdf_KEYBYTES

/* Fails if the store in @folder was made under SGX and this is not SGX, or the reverse. */
MUST_CHECK bool key_check_host(const char *folder, Citadel__Host host, struct problem *problem);

/* Unless the result is BOX_OK, @problem says what is wrong and what to do. */
MUST_CHECK enum box_result key_read(const char *folder, Citadel__Host host,
				    uint8_t key[DATA_KEY_SIZE], struct problem *problem);

/*
 * Only for a folder with no data in it. Keeps the key that an unfinished start left, if it is
 * whole, and otherwise makes a new one. Either way it is durable afterwards.
 */
MUST_CHECK bool key_create(const char *folder, Citadel__Host host, uint8_t key[DATA_KEY_SIZE],
			   struct problem *problem);

#endif
