/* SPDX-License-Identifier: Apache-2.0 */
/* What can be asked about peers: their addresses in shared networks, and how their links stand. */
#ifndef CITADEL_MONITOR_REQUESTS_PEERS_H
#define CITADEL_MONITOR_REQUESTS_PEERS_H

#include "monitor/requests/handler.h"

handler_fn handle_share_network, handle_host, handle_peers;

/* If the kernel refused for want of a tunnel, adds why there is none. */
void explain_missing_link(struct monitor *monitor, const Citadel__Refusal *refusal,
			  Citadel__Explanation *explanation, struct arena *arena);

#endif
