/* SPDX-License-Identifier: Apache-2.0 */
/* Explanations, cut to size and given only to those whom the refused data may reach. */
#ifndef CITADEL_MONITOR_REQUESTS_WHY_H
#define CITADEL_MONITOR_REQUESTS_WHY_H

#include "monitor/requests/handler.h"

handler_fn handle_why;

#endif
