/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The monitor's index: 32 bytes of the TPM's lasting memory. A write replaces them with the hash of
 * what they were and what was written, so no value comes twice. Reading or writing takes a secret
 * that only the store and the TPM have. Root can remove the index, but cannot make another that
 * answers with that secret.
 */
#ifndef CITADEL_MONITOR_TPM_INDEX_H
#define CITADEL_MONITOR_TPM_INDEX_H

#include "common/tpm/device.h"

#define INDEX_ID_SIZE 16

/* Anyone can read this from the TPM, where it takes the place of the index's policy. */
struct index_name {
	/* The start of the monitor's first public key, which also chooses the index's handle. */
	uint8_t monitor[INDEX_ID_SIZE];
	/* Random, for each index that is made. */
	uint8_t id[INDEX_ID_SIZE];
};

struct index {
	struct index_name name;
	uint8_t secret[TPM_HASH_SIZE];
};

/* One write. An index that has had none counts as zeros. */
struct step {
	uint8_t before[TPM_HASH_SIZE];
	uint8_t data[TPM_HASH_SIZE];
};

/* Gives @index a new id and a new secret. */
void index_choose(struct index *index);

void step_result(const struct step *step, uint8_t after[TPM_HASH_SIZE]);

/* Looks for another written index of this monitor's, and names it. Root can forge the answer. */
MUST_CHECK bool index_find_newer(struct tpm *tpm, struct index_name *name, bool *found,
				 struct problem *problem);

/*
 * Takes @step unless the index has, and succeeds only on proof that the index is now just past it.
 * Counts a write in *@writes.
 */
MUST_CHECK bool index_advance(struct tpm *tpm, const struct index *index, const struct step *step,
			      unsigned int *writes, struct problem *problem);

/*
 * Makes @index in place of any other of this monitor's, in the TPM whose session key has this hash.
 * Never call it twice with one secret: the old values would come again.
 */
MUST_CHECK bool index_make(struct tpm *tpm, const struct index *index,
			   const uint8_t session_key[TPM_HASH_SIZE], struct problem *problem);

/* Removes this monitor's index, whatever its id, if there is one. */
MUST_CHECK bool index_remove(struct tpm *tpm, const struct index_name *name,
			     struct problem *problem);

#endif
