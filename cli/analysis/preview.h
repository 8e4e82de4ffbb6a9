/* SPDX-License-Identifier: Apache-2.0 */
/* citadel apply --dry-run. */
#ifndef CITADEL_CLI_ANALYSIS_PREVIEW_H
#define CITADEL_CLI_ANALYSIS_PREVIEW_H

#include "cli/analysis/warnings.h"
#include "cli/compiler/draft.h"

/* Prints what applying `draft` would change. Returns 0, or says why it would fail and returns -1.
 */
int preview_apply(const struct draft *draft, const struct warnings *warnings, bool json);

#endif
