/* SPDX-License-Identifier: Apache-2.0 */
/* Making tags at run time, and listing them. */
#ifndef CITADEL_MONITOR_REQUESTS_TAGS_H
#define CITADEL_MONITOR_REQUESTS_TAGS_H

#include "monitor/requests/handler.h"

handler_fn handle_create, handle_list;

#endif
