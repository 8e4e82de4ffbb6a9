/* SPDX-License-Identifier: Apache-2.0 */
/* Signing for a client with a key that the monitor keeps, and naming those keys. */
#ifndef CITADEL_MONITOR_REQUESTS_KEYS_H
#define CITADEL_MONITOR_REQUESTS_KEYS_H

#include "monitor/requests/handler.h"

handler_fn handle_keys, handle_sign;

#endif
