/* SPDX-License-Identifier: Apache-2.0 */
/* The signed head of the audit log, by which its reader knows that nothing is missing. */
#ifndef CITADEL_MONITOR_REQUESTS_LOG_H
#define CITADEL_MONITOR_REQUESTS_LOG_H

#include "monitor/requests/handler.h"

handler_fn handle_log;

#endif
