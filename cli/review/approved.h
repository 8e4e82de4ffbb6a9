/* SPDX-License-Identifier: Apache-2.0 */
/* `citadel publish --submission`. */
#ifndef CITADEL_CLI_REVIEW_APPROVED_H
#define CITADEL_CLI_REVIEW_APPROVED_H

#include <stdbool.h>

#include "common/formats/frozen.h"

/* Returns 0, or complains and returns -1. */
int publish_submission(const uint8_t id[SUBMISSION_ID_SIZE], const char *destination, bool json);

#endif
