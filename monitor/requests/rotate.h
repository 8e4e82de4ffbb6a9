/* SPDX-License-Identifier: Apache-2.0 */
/* Orders to replace the owner's key or the data key: see docs/internals/storage.md. */
#ifndef CITADEL_MONITOR_REQUESTS_ROTATE_H
#define CITADEL_MONITOR_REQUESTS_ROTATE_H

#include "monitor/requests/handler.h"
#include "order.pb-c.h"

/* For an order that has been checked. */
MUST_CHECK bool rotate_keys(struct monitor *monitor, struct exchange *exchange,
			    const Citadel__Order *order);

#endif
