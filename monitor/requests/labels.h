/* SPDX-License-Identifier: Apache-2.0 */
/* Reading and changing the label of a process or a file. */
#ifndef CITADEL_MONITOR_REQUESTS_LABELS_H
#define CITADEL_MONITOR_REQUESTS_LABELS_H

#include "monitor/requests/handler.h"

handler_fn handle_describe, handle_change;

#endif
