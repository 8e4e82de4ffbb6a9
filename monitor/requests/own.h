/* SPDX-License-Identifier: Apache-2.0 */
/* What any user may learn of the policy, and of their own processes' needs. */
#ifndef CITADEL_MONITOR_REQUESTS_OWN_H
#define CITADEL_MONITOR_REQUESTS_OWN_H

#include "monitor/requests/handler.h"

handler_fn handle_named, handle_rules, handle_wants;

#endif
