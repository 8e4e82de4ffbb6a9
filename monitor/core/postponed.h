/* SPDX-License-Identifier: Apache-2.0 */
/* Replies that wait for the TPM, so that nobody is told of a change that could be taken back. */
#ifndef CITADEL_MONITOR_CORE_POSTPONED_H
#define CITADEL_MONITOR_CORE_POSTPONED_H

#include "monitor/core/binding.h"
#include "monitor/core/link.h"

/* The kernel relays at most 32 requests for one user. */
#define MAX_POSTPONED 256
#define MAX_POSTPONED_TOKENS 224

struct postponed_reply {
	uint64_t id;
	/* What the TPM must have recorded. */
	uint64_t change;
	/* By the steady clock. */
	uint64_t deadline_ms;
	bool token;
	/* A RelayReply. */
	ProtobufCBinaryData packed;
};

struct postponed {
	size_t count;
	struct postponed_reply replies[MAX_POSTPONED];
};

/* Keeps a copy of @reply. If there is no room, the client is told that the TPM is behind. */
void postponed_add(struct postponed *postponed, struct link *link, const Citadel__RelayReply *reply,
		   uint64_t change, uint64_t patience_ms);

/* Queues the replies whose changes are recorded, and failures for those that can wait no more. */
void postponed_send(struct postponed *postponed, struct link *link, const struct binding *binding);

/* The kernel sends the requests again to the next monitor. */
void postponed_clear(struct postponed *postponed);

#endif
