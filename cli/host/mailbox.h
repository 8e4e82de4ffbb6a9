/* SPDX-License-Identifier: Apache-2.0 */
/* Calls to a monitor that is waiting for its data key: see common/formats/mailbox.h. */
#ifndef CITADEL_CLI_HOST_MAILBOX_H
#define CITADEL_CLI_HOST_MAILBOX_H

#include "cli/util/arguments.h"
#include "common/util/arena.h"

/* Enough for an arena that takes one Result. */
#define MAILBOX_BUDGET ((size_t)4 << 20)

/*
 * The Result, whatever its code; or NULL with errno set. ENOENT means that no monitor is waiting,
 * and ETIMEDOUT that none answered, as when one was killed and left its files.
 */
const Citadel__Result *mailbox_exchange(const char *folder, const Citadel__Call *call,
					unsigned int patience_ms, struct arena *arena);

/* The Result if it is OK. Otherwise it complains and returns NULL. */
const Citadel__Result *mailbox_call(const struct arguments *arguments, const Citadel__Call *call,
				    struct arena *arena);

#endif
