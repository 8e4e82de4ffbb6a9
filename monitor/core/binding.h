/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Keeps the TPM's index in step with a store that is bound to it, so that an older copy is noticed.
 * docs/internals/storage.md has the order of writes, and why a power cut does no harm.
 */
#ifndef CITADEL_MONITOR_CORE_BINDING_H
#define CITADEL_MONITOR_CORE_BINDING_H

#include "monitor/core/binding_row.h"
#include "monitor/store/store.h"
#include "monitor/tpm/job.h"

/* What an order to bind the store says of the TPM. */
struct binding_target {
	uint8_t tpm[TPM_HASH_SIZE];
	uint8_t session_key[TPM_HASH_SIZE];
};

/* Set the first four members, and leave the rest zeros. */
struct binding {
	/* Or "", for no TPM. */
	const char *device;
	struct store *store;
	struct sql *sql;
	const uint8_t *monitor_key;

	bool bound;
	/* The store may be an old one, so the monitor must grant nothing. */
	bool unconfirmed;
	/* The last job failed, for this reason. */
	bool failing;
	struct problem problem;
	/* What the next order must repeat. */
	uint8_t challenge[KEY_SIZE];
	/* The TPM has recorded the changes up to this one. 0 until it has been asked. */
	uint64_t recorded;
	uint64_t writes;

	/* There may be work to do. While there is none, binding_poll() does not look at the row. */
	bool stirred;
	/* Unless JOB_NONE, a job that goes ahead of any step. */
	enum job_kind wanted;
	struct binding_target target;
	/* The job under way, or NULL; and whether an order has since made its outcome moot. */
	struct job *job;
	bool overtaken;
	/* By the steady clock. */
	uint64_t started_ms, retry_ms;
	/* The last index that the TPM was seen to have for this monitor. */
	struct index_name name;

	/* As in the row, but for this run. */
	uint64_t open_until, void_until;
	/* When the allowance of writes for tokens will be whole again. */
	uint64_t paid_until;
};

/* Each waits a few seconds at most. With @required, a store that was never bound is unconfirmed. */
void binding_open(struct binding *binding, bool required);
void binding_close(struct binding *binding);

/* Takes the outcome of a job, and starts the next. It may commit, so call it between requests. */
void binding_poll(struct binding *binding);

/* Is a job under way, or about to be? */
bool binding_is_busy(const struct binding *binding);

/* Has the job under way taken longer than any client waits? */
bool binding_is_stuck(const struct binding *binding);

/* Why the store is unconfirmed or the TPM is behind, or NULL. */
const char *binding_trouble(const struct binding *binding);

/* Call this in the transaction of a change that the TPM must record. Returns its number, or 0. */
uint64_t binding_note_change(struct binding *binding, bool owners);

/* The number of the owner's last act, if the TPM has yet to record it. Otherwise 0. */
uint64_t binding_pending_act(struct binding *binding);

/*
 * Call this in the transaction that uses a token up. The token must not count before the TPM has
 * recorded *@change.
 */
MUST_CHECK bool binding_admit_token(struct binding *binding, uint64_t expires, uint64_t now,
				    uint64_t *change, struct problem *problem);

/* Call this in the transaction of an order to unbind the store. */
void binding_note_release(struct binding *binding);

/* Acts on an order that has been committed: to bind the store to @target, or if NULL to none. */
void binding_obey(struct binding *binding, const struct binding_target *target);

#endif
