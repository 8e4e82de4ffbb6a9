/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Quotes, for citadel-verify: see docs/attestation.md. Gramine waits for aesmd with no time-out and
 * has one place for the report data, so they are fetched on another thread, one at a time.
 */
#ifndef CITADEL_MONITOR_HOST_ATTEST_H
#define CITADEL_MONITOR_HOST_ATTEST_H

#include "common/formats/report.h"
#include "common/util/arena.h"

#define ATTEST_ADVICE "check that aesmd is running and can reach its PCCS"

enum quote_outcome {
	QUOTE_PENDING,
	QUOTE_READY,
	QUOTE_FAILED
};

MUST_CHECK bool attest_check_nonce(ProtobufCBinaryData nonce, struct problem *problem);

static inline bool attest_needs_quote(const Citadel__Evidence *evidence)
{
	return evidence->host == CITADEL__HOST__HOST_GRAMINE_SGX;
}

/*
 * Starts to fetch a quote of @data, unless one is being fetched, and never waits. Call it again
 * while that is pending, which it is until @deadline_ms of the steady clock. @wake is as in a task.
 */
enum quote_outcome attest_poll(const uint8_t data[REPORT_DATA_SIZE], uint64_t deadline_ms,
			       void (*wake)(void), ProtobufCBinaryData *quote, struct arena *arena,
			       struct problem *problem);

/* For when nobody wants a quote: throws away one that came late. Fails if one is yet to come. */
bool attest_tidy(void);

/*
 * While Gramine waits for a quote it holds the lock on all paths, so any open() waits too. A thread
 * that decisions depend on opens a file only between these two, and does without if the first
 * fails.
 */
MUST_CHECK bool paths_try_lock(void);
void paths_unlock(void);

#endif
