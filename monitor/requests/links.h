/* SPDX-License-Identifier: Apache-2.0 */
/* Linking a shared network to a peer's, in the steps that the gateway asks for. */
#ifndef CITADEL_MONITOR_REQUESTS_LINKS_H
#define CITADEL_MONITOR_REQUESTS_LINKS_H

#include "monitor/requests/handler.h"

handler_fn handle_link;

/* The TCP port on which this host is to listen for peers, or 0 if it has none. */
uint16_t own_peer_port(const struct monitor *monitor);

#endif
