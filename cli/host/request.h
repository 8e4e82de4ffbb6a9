/* SPDX-License-Identifier: Apache-2.0 */
/* Requests that only this command makes, and for which the library so has no function. */
#ifndef CITADEL_CLI_HOST_REQUEST_H
#define CITADEL_CLI_HOST_REQUEST_H

#include "calls.pb-c.h"
#include "client-lib/tools.h"
#include "client.pb-c.h"
#include "common/util/arena.h"

/* Enough for the answer to one request. */
#define ANSWER_BUDGET ((size_t)1 << 20)

/* And for all the pages of request_peers(). */
#define PEERS_BUDGET (4 * ANSWER_BUDGET)

#define REQUEST(name) request_for(CITADEL__ACTION__ACTION_##name)

struct answer {
	/* NULL if it failed, and then errno and citadel_reason() say why. */
	const Citadel__Result *result;
	const Citadel__Reply *reply;
};

Citadel__Request request_for(Citadel__Action action);

/* As citadel_request(), with `call` for the body. Unless `wanted` is 0, a result of any other kind
 * is fatal. */
struct answer send_request(int device, Citadel__Request request, const Citadel__Call *call,
			   Citadel__Result__ResultCase wanted, struct arena *arena);

/* The monitor's keys for signing. NULL if it failed, as for an answer. */
const Citadel__Keys *request_keys(struct arena *arena);

/* All the pages as one. NULL if it failed; with EINVAL, the monitor is too old to have peers. */
const Citadel__Peers *request_peers(struct arena *arena);

#endif
