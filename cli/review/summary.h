/* SPDX-License-Identifier: Apache-2.0 */
/* How a submission stands, in words and in JSON. None of this is as secret as its files. */
#ifndef CITADEL_CLI_REVIEW_SUMMARY_H
#define CITADEL_CLI_REVIEW_SUMMARY_H

#include <jansson.h>

#include "calls.pb-c.h"
#include "cli/util/list.h"

char *id_text(const Citadel__Submission *submission);
/* "open", "rejected", "published" or "expired"; or "approved" if it is open and may be published.
 */
const char *state_name(const Citadel__Submission *submission);
void list_tags(const Citadel__Submission *submission, struct list *tags);
/* As "medical 1/2, payroll 0/1". */
char *tallies_text(const Citadel__Submission *submission);

void print_summary(const Citadel__Submission *submission);
json_t *json_of_submission(const Citadel__Submission *submission);

#endif
