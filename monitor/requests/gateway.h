/* SPDX-License-Identifier: Apache-2.0 */
/* What a run asks when its network is connected, and what the gateway asks for it. */
#ifndef CITADEL_MONITOR_REQUESTS_GATEWAY_H
#define CITADEL_MONITOR_REQUESTS_GATEWAY_H

#include "monitor/requests/handler.h"

handler_fn handle_network, handle_reach, handle_sent, handle_authority;

#endif
