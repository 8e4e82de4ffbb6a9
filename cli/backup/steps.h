/* SPDX-License-Identifier: Apache-2.0 */
/* A restore's requests to the monitor, as RestoreStep in proto/calls.proto has them. */
#ifndef CITADEL_CLI_BACKUP_STEPS_H
#define CITADEL_CLI_BACKUP_STEPS_H

#include "cli/backup/items.h"
#include "cli/util/file.h"

/* An order that is being carried out. */
struct session {
	int device;
	struct buffer order;
	/* These two are set by step_begin(). The list has the archive's own identity. */
	char *tag;
	struct list identities;
};

void session_free(struct session *session);

enum reach {
	REACH_ITSELF,
	REACH_BELOW,
	REACH_BOTH,
};

/* These return 0, or -1 with errno and citadel_reason() set. */
int step_check(const struct tags *tags);
int step_begin(struct session *session);
int step_enter(const struct session *session, const struct tags *floor);
int step_stage(const struct session *session, int fd);
/* Fails with EBUSY, and no reason, if any file was left. */
int step_settle(const struct session *session, int fd, const char *tags, enum reach reach);

#endif
