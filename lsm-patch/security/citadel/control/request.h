/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Carrying out a client's request
 */

#ifndef _SECURITY_CITADEL_CONTROL_REQUEST_H
#define _SECURITY_CITADEL_CONTROL_REQUEST_H

#include "link/link.h"

/* What a Request's version must be. */
#define CITADEL_REQUEST_VERSION	1

/**
 * struct citadel_exchange - One request under way
 * @request: what the client wrote
 * @relay: what the monitor is sent
 * @relayed: what the monitor last replied
 * @reply: what the client will read. It borrows from the other members
 * @reason: why it failed, unless citadel_ask_failure() can say
 * @verdicts: room for the reply to a request to reserve
 * @name: room for a path that the log is told
 *
 * It belongs to one write() on /dev/citadel.
 */
struct citadel_exchange {
	struct citadel_pb_request request;
	struct citadel_pb_relay relay;
	struct citadel_relayed relayed;
	struct citadel_pb_reply reply;
	const char *reason;
	u8 verdicts[CITADEL_MAX_FLOWS];
	char name[CITADEL_MAX_OBJECT_NAME];
};

static inline int citadel_fail(struct citadel_exchange *exchange, int err, const char *reason)
{
	exchange->reason = reason;
	return err;
}

int citadel_client_register(void);
int citadel_gateway_register(void);
int citadel_serve(struct citadel_exchange *exchange, u64 handle);

/* The actions that have a file of their own. They return 0 or the Reply's error. */
int citadel_serve_delegate(struct citadel_exchange *exchange);
int citadel_serve_take_back(struct citadel_exchange *exchange);
int citadel_serve_describe_process(struct citadel_exchange *exchange);
int citadel_serve_survey(struct citadel_exchange *exchange);
int citadel_serve_publish(struct citadel_exchange *exchange);
int citadel_serve_reserve(struct citadel_exchange *exchange);
int citadel_serve_connect_network(struct citadel_exchange *exchange);
int citadel_serve_gateway(struct citadel_exchange *exchange);
int citadel_serve_share_network(struct citadel_exchange *exchange);

/* The gateway's errands that are about shared networks. */
int citadel_await_shared(struct citadel_exchange *exchange);
int citadel_link_shared(struct citadel_exchange *exchange);

#endif /* _SECURITY_CITADEL_CONTROL_REQUEST_H */
