/* SPDX-License-Identifier: Apache-2.0 */
/* Who signs a bundle or an order, and for which monitor. */
#ifndef CITADEL_CLI_KEYS_SIGNER_H
#define CITADEL_CLI_KEYS_SIGNER_H

#include "cli/keys/keys.h"

struct signer {
	struct owner owner;
	unsigned char monitor_key[CITADEL_KEY_SIZE];
	/* NULL unless that monitor runs on this machine. */
	struct citadel_monitor_status *status;
	/* The serial of --after, or 0. */
	uint64_t after;
};

void signer_free(struct signer *signer);

#define AUTO_SIGNER __attribute__((cleanup(signer_free)))

/* These return 0, or complain and return -1. `key_path` is that of --key, or NULL. */

/* For `monitor_key`; if that is NULL, for the monitor that `init` saved, or else this machine's. */
int signer_for_any_machine(struct signer *signer, const char *key_path,
			   const unsigned char *monitor_key);
/* For this machine's monitor, which must have this owner and be the one that `init` saved. */
int signer_for_this_machine(struct signer *signer, const char *key_path);

#endif
