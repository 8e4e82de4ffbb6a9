/* SPDX-License-Identifier: Apache-2.0 */
/* Evidence of what the monitor is, for citadel-verify: see docs/attestation.md. */
#ifndef CITADEL_MONITOR_HOST_ATTEST_H
#define CITADEL_MONITOR_HOST_ATTEST_H

#include "common/util/arena.h"

/* Under SGX, adds to @evidence a quote that binds @nonce and its other fields. */
MUST_CHECK bool attest(Citadel__Evidence *evidence, ProtobufCBinaryData nonce, struct arena *arena,
		       struct problem *problem);

#endif
