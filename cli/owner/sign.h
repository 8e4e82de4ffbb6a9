/* SPDX-License-Identifier: Apache-2.0 */
/* Turning a draft into a bundle. */
#ifndef CITADEL_CLI_OWNER_SIGN_H
#define CITADEL_CLI_OWNER_SIGN_H

#include "cli/compiler/draft.h"
#include "cli/keys/signer.h"

/* Signs the rows, with their monitor and a serial. Returns 0, or complains and returns -1. */
int sign_draft(struct draft *draft, const struct signer *signer);

#endif
