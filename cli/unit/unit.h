/* SPDX-License-Identifier: Apache-2.0 */
/* The parts of `citadel unit`. Each returns 0, or complains and returns -1. */
#ifndef CITADEL_CLI_UNIT_UNIT_H
#define CITADEL_CLI_UNIT_UNIT_H

#include "cli/util/arguments.h"
#include "cli/util/list.h"

/* It sorts after the drop-ins that people and packages write. */
#define DROP_IN "zz-citadel.conf"

/* The keys whose values are commands. */
#define EXEC_KEY_COUNT 7
extern const char *const exec_keys[EXEC_KEY_COUNT];

/* What a service's files say, without Citadel's drop-in. */
struct service {
	struct list commands[EXEC_KEY_COUNT];
	/* Never NULL once it has been read. */
	char *type, *pid_file;
};

/* service.c */

int service_read(const char *unit, struct service *service);
void service_free(struct service *service);
/* Runs systemctl with these arguments, which end with NULL. Keeps its output unless that is NULL.
 */
int systemctl(const char *const *arguments, char **output);

/* drop_in.c */

/* Adds its lines. */
int drop_in_make(const struct service *service, const struct arguments *arguments,
		 struct list *lines);

#endif
