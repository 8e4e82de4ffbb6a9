/* SPDX-License-Identifier: Apache-2.0 */
/* Giving a monitor a data key: what `init`, `recover` and `rotate --data-key` share. */
#ifndef CITADEL_CLI_OWNER_HANDOVER_H
#define CITADEL_CLI_OWNER_HANDOVER_H

#include "cli/keys/keys.h"
#include "cli/util/arguments.h"
#include "common/formats/keys.h"
#include "common/util/arena.h"

struct handover {
	const struct arguments *arguments;
	const Citadel__Evidence *evidence;
	struct arena arena;
	struct owner owner;
	struct keys keys;
	/* The one that comes from `keys`. */
	unsigned char link_key[KEY_SIZE];
};

/* Wipes the secrets. */
void handover_free(struct handover *handover);

#define AUTO_HANDOVER __attribute__((cleanup(handover_free)))

/* These return 0, or complain and return -1. */

/* Takes the evidence from --evidence, or else from this machine's monitor at `stage`. */
int handover_begin(struct handover *handover, const struct arguments *arguments,
		   Citadel__Stage stage);

bool handover_claims_sgx(const struct handover *handover);

/* Fails if SGX has any part in it, unless citadel-verify has vouched for the monitor's key. */
int handover_check_verified(const struct handover *handover);

/* For a new data key. A host can lie that it has no SGX, and would then be given it. */
int handover_check_without_sgx(const struct handover *handover);

/* Fills in `link_key`. */
void handover_derive(struct handover *handover);

/* Saves the link key beside the owner's. Then writes the order to -o, or has it carried out. */
int handover_finish(struct handover *handover);

/* All of --order. Returns the exit status. */
int handover_load(const struct arguments *arguments, Citadel__Stage stage);

#endif
