/* SPDX-License-Identifier: Apache-2.0 */
/* Submissions, as the monitor and the folder of frozen copies have them. */
#ifndef CITADEL_CLI_REVIEW_SUBMISSIONS_H
#define CITADEL_CLI_REVIEW_SUBMISSIONS_H

#include "cli/host/request.h"
#include "cli/util/arguments.h"
#include "common/formats/frozen.h"

/* Nobody but root can list it, so only those who know an id can open its copy. */
#define SUBMISSIONS_FOLDER "/var/lib/citadel-submissions"

#define STATE(name) CITADEL__SUBMISSION_STATE__SUBMISSION_STATE_##name
#define STEP(name) CITADEL__REVIEW_STEP__REVIEW_STEP_##name

/* If `text` is not an id, says that it is wrong usage. */
bool id_from_text(const struct arguments *arguments, const char *text,
		  uint8_t id[SUBMISSION_ID_SIZE]);

/*
 * These give the submission as it then stands; or NULL, and citadel_reason() says why. `copy` is
 * the frozen copy, which of the steps only an approval needs.
 */
const Citadel__Submission *submission_make(int copy, struct arena *arena);
const Citadel__Submission *submission_find(const uint8_t id[SUBMISSION_ID_SIZE],
					   struct arena *arena);
const Citadel__Submission *submission_step(const Citadel__Submission *submission,
					   Citadel__ReviewStep step, int copy, struct arena *arena);

/* Visits those that this user may see, oldest first. Returns 0, or complains and returns -1. */
int submissions_each(void (*visit)(void *context, const Citadel__Submission *submission),
		     void *context);

char *copy_path(const Citadel__Submission *submission);
/* Opens the frozen copy with O_PATH; or complains and returns -1. */
int copy_open(const Citadel__Submission *submission);
/* Only its submitter and root can, so it may be left for a sweep. */
void copy_remove(const Citadel__Submission *submission);

/*
 * Deletes this user's submissions that are no longer open; for root anyone's, and the files that
 * belong to none. Returns how many, or complains and returns -1.
 */
int submissions_sweep(void);

#endif
