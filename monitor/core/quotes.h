/* SPDX-License-Identifier: Apache-2.0 */
/* Evidence that waits for its quote, in the order in which clients asked. */
#ifndef CITADEL_MONITOR_CORE_QUOTES_H
#define CITADEL_MONITOR_CORE_QUOTES_H

#include "monitor/core/exchange.h"
#include "monitor/core/link.h"
#include "monitor/host/attest.h"

#define MAX_UNQUOTED 8

struct unquoted {
	uint64_t id;
	/* By the steady clock. */
	uint64_t deadline_ms;
	uint8_t report_data[REPORT_DATA_SIZE];
	/* The Evidence, as it was when the client asked. */
	ProtobufCBinaryData packed;
};

struct quotes {
	size_t count;
	struct unquoted waiting[MAX_UNQUOTED];
};

/* Takes over the reply to @exchange, whose result is evidence. If there is no room, sends that. */
void quotes_add(struct quotes *quotes, struct link *link, const struct exchange *exchange,
		uint64_t patience_ms);

/* Queues the replies whose quotes have come, and failures for those that can wait no more. */
void quotes_send(struct quotes *quotes, struct link *link);

/* The kernel sends the requests again to the next monitor. */
void quotes_clear(struct quotes *quotes);

#endif
