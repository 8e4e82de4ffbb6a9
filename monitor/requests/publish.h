/* SPDX-License-Identifier: Apache-2.0 */
/* Whether the kernel may make an unlabelled copy of a file. */
#ifndef CITADEL_MONITOR_REQUESTS_PUBLISH_H
#define CITADEL_MONITOR_REQUESTS_PUBLISH_H

#include "monitor/requests/handler.h"

handler_fn handle_publish;

#endif
