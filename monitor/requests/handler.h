/* SPDX-License-Identifier: Apache-2.0 */
/* What dispatch.c calls for each kind of request. */
#ifndef CITADEL_MONITOR_REQUESTS_HANDLER_H
#define CITADEL_MONITOR_REQUESTS_HANDLER_H

#include "monitor/core/monitor.h"

#define STORE_UNCONFIRMED \
	"the monitor grants nothing, since no TPM has confirmed that its store is the latest; see citadel status"

#define ADMIN_ONLY "only an unlabelled process with CAP_MAC_ADMIN, such as root's, may do that"
#define MISROUTED "the call does not go with the request's action"

/*
 * Fills in the exchange's reply and result, or fails with its problem. Changes to the database are
 * committed or rolled back accordingly, before the reply is sent.
 */
typedef bool handler_fn(struct monitor *monitor, struct exchange *exchange);

#endif
