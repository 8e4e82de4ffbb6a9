/* SPDX-License-Identifier: Apache-2.0 */
/* Carrying a bundle to the monitor and back, a piece at a time. */
#ifndef CITADEL_MONITOR_REQUESTS_TRANSFER_H
#define CITADEL_MONITOR_REQUESTS_TRANSFER_H

#include "monitor/requests/handler.h"

handler_fn handle_upload, handle_download;

#endif
