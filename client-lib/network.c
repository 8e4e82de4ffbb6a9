// SPDX-License-Identifier: Apache-2.0
#include "client-lib/network.h"

#include <string.h>

#include "client-lib/internal.h"

int citadel_connect_network(struct citadel_network *network)
{
	AUTO_RESULT void *result = result_new(0);
	Citadel__NetworkCall wanted = CITADEL__NETWORK_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_CONNECT_NETWORK, &call);

	call.call_case = CITADEL__CALL__CALL_NETWORK;
	call.network = &wanted;
	if (!result || exchange_once(&exchange, result) < 0)
		return -1;
	if (exchange.answer->result_case != CITADEL__RESULT__RESULT_NETWORK ||
	    !key_or_null(exchange.answer->network->monitor_key))
		return fail_reply();
	memcpy(network->monitor_key, exchange.answer->network->monitor_key.data, CITADEL_KEY_SIZE);
	network->has_requests = exchange.answer->network->has_requests;
	return 0;
}
