/* SPDX-License-Identifier: Apache-2.0 */
#ifndef CITADEL_CLI_UTIL_CHILD_H
#define CITADEL_CLI_UTIL_CHILD_H

/* What in_child() adds to the number of a signal that killed the child. */
#define KILLED_BY 128

/*
 * Runs `work` in a child, which may take on a label that this process must not. Returns what `work`
 * returned, from 0 to 127; or says why there is no child and returns -1.
 */
int in_child(int (*work)(const void *), const void *argument);

#endif
