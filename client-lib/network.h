/* SPDX-License-Identifier: Apache-2.0 */
/* For `citadel run --isolate`. No installed library exports it. */
#ifndef CITADEL_CLIENT_LIB_NETWORK_H
#define CITADEL_CLIENT_LIB_NETWORK_H

#include <citadel/citadel.h>

/* As Network in proto/calls.proto. */
struct citadel_network {
	unsigned char monitor_key[CITADEL_KEY_SIZE];
	bool has_requests;
};

/* Gives the caller's network a way out through the gateway, unless it has one, and describes it. */
int citadel_connect_network(struct citadel_network *network);

#endif
