/* SPDX-License-Identifier: Apache-2.0 */
/* What `check`, `sign` and `apply` all do with rows that are valid. */
#ifndef CITADEL_CLI_ANALYSIS_REVIEW_H
#define CITADEL_CLI_ANALYSIS_REVIEW_H

#include "cli/analysis/warnings.h"
#include "cli/compiler/draft.h"

/*
 * Finds the warnings for the draft's rows, and returns 0. If they would lock out a monitor that
 * keeps its store in `state`, it complains and returns -1.
 */
int review_draft(const struct draft *draft, const char *state, struct warnings *warnings);

/* Adds the warnings that hold only for this machine's monitor, if it answers. */
void review_against_monitor(const struct draft *draft, struct warnings *warnings);

#endif
