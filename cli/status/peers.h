/* SPDX-License-Identifier: Apache-2.0 */
/* The peers of the policy in force, and how the links to them stand. */
#ifndef CITADEL_CLI_STATUS_PEERS_H
#define CITADEL_CLI_STATUS_PEERS_H

#include <jansson.h>

#include "calls.pb-c.h"

/* NULL gives null. Only an admin is told of links and troubles. */
json_t *json_of_peer_status(const Citadel__Peers *peers);

/* As lines of `citadel status`. NULL is allowed. */
void peer_status_print(const Citadel__Peers *peers);

/* On standard error, if the caller is an admin and any handshake has failed lately. */
void peer_troubles_warn(void);

#endif
