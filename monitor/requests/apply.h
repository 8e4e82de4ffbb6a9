/* SPDX-License-Identifier: Apache-2.0 */
/* Putting an uploaded bundle in force: verify, resolve its files, commit, label its paths. */
#ifndef CITADEL_MONITOR_REQUESTS_APPLY_H
#define CITADEL_MONITOR_REQUESTS_APPLY_H

#include "monitor/requests/handler.h"

handler_fn handle_apply;

/* Answers a STEP_TRANSITION, with all the tags of the path's rows or only those for secrecy. */
bool apply_transition(struct monitor *monitor, struct exchange *exchange, bool only_secrecy);

#endif
