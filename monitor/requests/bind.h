/* SPDX-License-Identifier: Apache-2.0 */
/* The owner's order to bind the store to a TPM, or to none. */
#ifndef CITADEL_MONITOR_REQUESTS_BIND_H
#define CITADEL_MONITOR_REQUESTS_BIND_H

#include "monitor/requests/handler.h"
#include "order.pb-c.h"

/* For an @order whose signature and serial have been checked. The TPM's part follows the reply. */
MUST_CHECK bool bind_store(struct monitor *monitor, struct exchange *exchange,
			   const Citadel__Order *order, const struct state *state);

#endif
