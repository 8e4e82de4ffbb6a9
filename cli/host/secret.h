/* SPDX-License-Identifier: Apache-2.0 */
/* Showing a user what their labelled processes did, which is as secret as those processes were. */
#ifndef CITADEL_CLI_HOST_SECRET_H
#define CITADEL_CLI_HOST_SECRET_H

#include <citadel/citadel.h>

struct secret {
	const struct citadel_label *label;
	/* The command that the user gave, such as "citadel why". */
	const char *command;
	/* These run in a child. The first has the label, and returns 0, or complains and returns
	 * -1. */
	int (*gather)(void *context);
	void (*print)(void *context);
	void *context;
};

/* Returns the exit status. If the user may not see it here, says how they can. */
int show_secret(const struct secret *secret);

#endif
