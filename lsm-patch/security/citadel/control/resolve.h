/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Finding the files that a policy names
 */

#ifndef _SECURITY_CITADEL_CONTROL_RESOLVE_H
#define _SECURITY_CITADEL_CONTROL_RESOLVE_H

#include <linux/path.h>

#include "state/named_file.h"

/* What a Resolved message borrows. */
struct citadel_resolution {
	struct citadel_handle handle;
	u8 digest[SHA256_DIGEST_SIZE];
};

void citadel_resolve(const struct citadel_pb_instruction *instruction,
		     struct citadel_pb_resolved *resolved, struct citadel_resolution *room);
int citadel_find_again(const struct citadel_pb_instruction *instruction, struct path *path);

#endif /* _SECURITY_CITADEL_CONTROL_RESOLVE_H */
