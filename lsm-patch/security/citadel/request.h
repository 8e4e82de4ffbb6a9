/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Carrying out a client's request
 */

#ifndef _SECURITY_CITADEL_REQUEST_H
#define _SECURITY_CITADEL_REQUEST_H

#include "ask.h"

/* One request under way. The reply borrows from it. */
struct citadel_exchange {
	struct citadel_pb_request request;
	struct citadel_pb_relay relay;
	struct citadel_relayed relayed;
	struct citadel_pb_reply reply;
	/* Why it failed, unless citadel_ask_failure() can say. */
	const char *reason;
	u8 verdicts[CITADEL_MAX_FLOWS];
	char name[CITADEL_MAX_OBJECT_NAME];
};

static inline int citadel_fail(struct citadel_exchange *exchange, int err, const char *reason)
{
	exchange->reason = reason;
	return err;
}

int citadel_serve(struct citadel_exchange *exchange, u64 handle);

#endif /* _SECURITY_CITADEL_REQUEST_H */
