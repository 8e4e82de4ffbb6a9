/* SPDX-License-Identifier: Apache-2.0 */
/* Files that a tool such as tar has restored or copied without their labels, since `apply`. */
#ifndef CITADEL_CLI_STATUS_LOST_LABELS_H
#define CITADEL_CLI_STATUS_LOST_LABELS_H

#include <jansson.h>

/* An array with the first such file of each user whom the caller may know of. NULL on failure. */
json_t *lost_labels_fetch(void);

/* As lines of `citadel status`. NULL is allowed. */
void lost_labels_print(const json_t *lost);

/* On standard error, if the monitor knows of any. */
void lost_labels_warn(void);

#endif
