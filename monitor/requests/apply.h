/* SPDX-License-Identifier: Apache-2.0 */
/* Putting an uploaded bundle in force: verify, resolve its files, commit, label its paths. */
#ifndef CITADEL_MONITOR_REQUESTS_APPLY_H
#define CITADEL_MONITOR_REQUESTS_APPLY_H

#include "monitor/requests/handler.h"

handler_fn handle_apply;

#endif
