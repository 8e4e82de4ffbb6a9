/* SPDX-License-Identifier: Apache-2.0 */
/* What the monitor says of itself, with evidence or without. */
#ifndef CITADEL_MONITOR_REQUESTS_STATUS_H
#define CITADEL_MONITOR_REQUESTS_STATUS_H

#include "monitor/requests/handler.h"

handler_fn handle_status, handle_attest;

#endif
