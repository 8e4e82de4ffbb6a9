/* SPDX-License-Identifier: Apache-2.0 */
/* Delegating a privilege, taking it back, and presenting a token. Each is logged. */
#ifndef CITADEL_MONITOR_REQUESTS_PRIVILEGES_H
#define CITADEL_MONITOR_REQUESTS_PRIVILEGES_H

#include "monitor/requests/handler.h"

handler_fn handle_delegate, handle_take_back, handle_present;

#endif
