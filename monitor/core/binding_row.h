/* SPDX-License-Identifier: Apache-2.0 */
/* The one row of the table `binding`: what the store knows of the TPM. */
#ifndef CITADEL_MONITOR_CORE_BINDING_ROW_H
#define CITADEL_MONITOR_CORE_BINDING_ROW_H

#include "common/util/sql.h"
#include "monitor/tpm/index.h"

struct binding_row {
	/* There is none until the owner first binds or unbinds the store. */
	bool exists;
	/* If not, the rest is of the index that the owner gave up. */
	bool bound;
	/* The TPM's fingerprint. */
	uint8_t tpm[TPM_HASH_SIZE];
	struct index index;
	/* The store is the latest if the index is just before or just after this. */
	struct step step;
	/*
	 * Changes that the TPM must record are numbered. These are the last one, the last that was
	 * the owner's, and the last that was made before @step was chosen.
	 */
	uint64_t changes, last_act, covered;
	/* Tokens that expire by then may be used with no further step. */
	uint64_t open_until;
	/* Tokens that expire by then may have been used without this copy's knowing. */
	uint64_t void_until;
};

/* Zeros, if there is none. */
struct binding_row binding_row_read(struct sql *sql);
void binding_row_write(struct sql *sql, const struct binding_row *row);

#endif
