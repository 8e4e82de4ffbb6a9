/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Requests that only look: at a process, and at what the policy names
 */

#ifndef _SECURITY_CITADEL_INSPECT_H
#define _SECURITY_CITADEL_INSPECT_H

#include "request.h"

int citadel_serve_describe_process(struct citadel_exchange *exchange);
int citadel_serve_survey(struct citadel_exchange *exchange);

#endif /* _SECURITY_CITADEL_INSPECT_H */
