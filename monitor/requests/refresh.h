/* SPDX-License-Identifier: Apache-2.0 */
/* `citadel refresh`: finding one of the policy's files again, with no signature. */
#ifndef CITADEL_MONITOR_REQUESTS_REFRESH_H
#define CITADEL_MONITOR_REQUESTS_REFRESH_H

#include "monitor/requests/handler.h"

handler_fn handle_refresh;

#endif
