/* SPDX-License-Identifier: Apache-2.0 */
/* What only the owner may tell a running monitor: to take another owner, or to repair labels. */
#ifndef CITADEL_MONITOR_REQUESTS_ORDERS_H
#define CITADEL_MONITOR_REQUESTS_ORDERS_H

#include "monitor/requests/handler.h"

handler_fn handle_order;

#endif
