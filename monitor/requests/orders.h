/* SPDX-License-Identifier: Apache-2.0 */
/* What only the owner may tell a running monitor: another owner, a repair of labels, a secret. */
#ifndef CITADEL_MONITOR_REQUESTS_ORDERS_H
#define CITADEL_MONITOR_REQUESTS_ORDERS_H

#include "monitor/requests/handler.h"

handler_fn handle_order, handle_secrets;

#endif
