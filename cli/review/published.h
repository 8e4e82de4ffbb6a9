/* SPDX-License-Identifier: Apache-2.0 */
/* What every kind of publication leaves: a list on the output, and a receipt. */
#ifndef CITADEL_CLI_REVIEW_PUBLISHED_H
#define CITADEL_CLI_REVIEW_PUBLISHED_H

#include <jansson.h>

#include "cli/review/contents.h"

/* As sha256sum does. */
void print_published(const char *folder, const struct contents *contents);
json_t *json_of_published(const struct contents *contents);

/* Writes and syncs it. `list` is only for a submission. Returns 0, or -1 with errno set. */
int save_receipt(int fd, const ProtobufCBinaryData *envelopes, size_t count,
		 const struct contents *list);

#endif
