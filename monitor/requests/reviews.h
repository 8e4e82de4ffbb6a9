/* SPDX-License-Identifier: Apache-2.0 */
/* Submitting files, and approving or rejecting them. */
#ifndef CITADEL_MONITOR_REQUESTS_REVIEWS_H
#define CITADEL_MONITOR_REQUESTS_REVIEWS_H

#include "monitor/core/submissions.h"
#include "monitor/requests/handler.h"

handler_fn handle_submit, handle_verdict, handle_submissions;

/*
 * Finds the submission @id, which the caller must be free to publish, and whose frozen copy the
 * exchange must be about. It is left with only those approvers whom the policy still names.
 */
MUST_CHECK bool find_approved(struct monitor *monitor, struct exchange *exchange,
			      ProtobufCBinaryData id, struct submission *submission);

/* Of an exchange that has the file's digest. */
MUST_CHECK bool read_frozen_header(struct exchange *exchange, struct frozen_header *header);

#endif
