/* SPDX-License-Identifier: Apache-2.0 */
/* The file that holds the data key: the one part of the store that depends on the host. */
#ifndef CITADEL_STORE_KEY_H
#define CITADEL_STORE_KEY_H

#include "common/formats/keys.h"
#include "monitor/store/box.h"

enum key_file {
	KEY_PRESENT,
	/* Only while the data key is being replaced. */
	KEY_NEXT,
};

/* Fails if the store in @folder was made under SGX and this is not SGX, or the reverse. */
MUST_CHECK bool key_check_host(const char *folder, Citadel__Host host, struct problem *problem);

/* Unless the result is BOX_OK, @problem says what is wrong. */
MUST_CHECK enum box_result key_read(const char *folder, Citadel__Host host, enum key_file file,
				    struct keys *keys, struct problem *problem);

/* Replaces whatever is there, durably. */
MUST_CHECK bool key_write(const char *folder, Citadel__Host host, enum key_file file,
			  const struct keys *keys, struct problem *problem);

/* Succeeds if there is none. */
MUST_CHECK bool key_remove(const char *folder, Citadel__Host host, enum key_file file,
			   struct problem *problem);

/* For a key that a start which was cut short may have left unsynced. */
MUST_CHECK bool key_sync(const char *folder, Citadel__Host host, struct problem *problem);

#endif
