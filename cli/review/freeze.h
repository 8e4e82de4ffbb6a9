/* SPDX-License-Identifier: Apache-2.0 */
/* Makes a submission's frozen copy. */
#ifndef CITADEL_CLI_REVIEW_FREEZE_H
#define CITADEL_CLI_REVIEW_FREEZE_H

/*
 * Fills the empty file `copy`, which is open only with O_PATH, and gives it every secrecy tag of
 * `paths` and of the way to them. Returns 0, or complains and returns -1.
 */
int freeze(char *const *paths, int copy);

#endif
