/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Whether the files that the policy names are as `apply` left them. The kernel looks, and only at
 * paths that the owner signed, so that root cannot probe a labelled directory for names.
 */
#ifndef CITADEL_MONITOR_REQUESTS_SURVEY_H
#define CITADEL_MONITOR_REQUESTS_SURVEY_H

#include "monitor/requests/handler.h"

handler_fn handle_survey;

#endif
