/* SPDX-License-Identifier: Apache-2.0 */
/* `citadel review ID`: reads a frozen copy under its tags. */
#ifndef CITADEL_CLI_REVIEW_INSPECT_H
#define CITADEL_CLI_REVIEW_INSPECT_H

#include <stdbool.h>

#include "calls.pb-c.h"

/* These return 0, or complain and return -1. The second makes `folder`, with the tags. */
int show_submission(const Citadel__Submission *submission, bool json);
int extract_submission(const Citadel__Submission *submission, const char *folder);

#endif
