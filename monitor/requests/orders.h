/* SPDX-License-Identifier: Apache-2.0 */
/* What only the owner may tell a running monitor: another owner, a repair of labels, a secret. */
#ifndef CITADEL_MONITOR_REQUESTS_ORDERS_H
#define CITADEL_MONITOR_REQUESTS_ORDERS_H

#include "monitor/requests/handler.h"
#include "order.pb-c.h"

handler_fn handle_order, handle_secrets;

/* The order in @file, if it is the owner's, is fresh or under way, and goes with the request. */
MUST_CHECK const Citadel__Order *order_open(struct monitor *monitor, struct exchange *exchange,
					    ProtobufCBinaryData file, struct state *state);

/* Uses up an order that takes many requests, unless it is under way. The log is told @what. */
MUST_CHECK bool order_begin(struct monitor *monitor, struct exchange *exchange,
			    const Citadel__Order *order, const struct state *state,
			    const char *what);

#endif
