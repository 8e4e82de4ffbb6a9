/* SPDX-License-Identifier: Apache-2.0 */
/* The parts of citadel-enter. Each says why and exits if it fails. */
#ifndef CITADEL_ENTER_ENTER_H
#define CITADEL_ENTER_ENTER_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "enter/protocol.h"

/* As podman's own, for a failure before the command starts. */
#define ENTER_FAILED 125

/* The options of protocol.h. */
struct options {
	bool join, read_only, network, set_home;
	const char *tmpfs[ENTER_MAX_TMPFS];
	size_t tmpfs_count;
	uid_t uid;
	const char *folder, *profile;
	const char *bounding, *effective, *inheritable, *permitted, *ambient;
};

/* Returns `result`, unless it is negative. `action` is what follows "cannot". */
int must(long result, const char *action);

/* root.c. Both are for a process that has the label. */

void root_make(const struct options *options);
void root_join(int pidfd);

/* user.c */

/* Changes the effective user alone, and keeps the capabilities. */
void user_borrow(uid_t uid);
/* Becomes what the runtime would have made the command. */
void user_become(const struct options *options);
/* Leaves this process only what it needs to pass on signals. */
void user_retire(void);

#endif
