/* SPDX-License-Identifier: Apache-2.0 */
/* One entry of the log: choosing it and printing it. */
#ifndef CITADEL_CLI_LOG_ENTRY_H
#define CITADEL_CLI_LOG_ENTRY_H

#include "cli/util/arguments.h"
#include "log.pb-c.h"

struct entry {
	uint64_t block;
	uint64_t time;
	uint64_t count;
	const Citadel__LogEvent *event;
};

/* print.c */

/* "unknown" for a kind from a later version. */
const char *kind_name(unsigned int kind);

/* Users are named only if `local`, since another machine numbers them differently. */
void entry_print(const struct entry *entry, bool local, bool json);

/* filter.c */

struct filter {
	/* A bit for each kind that is wanted; 0 for all. */
	uint32_t kinds;
	bool by_user;
	uint32_t uid;
	const char *tag;
	uint64_t since;
	/* Only the last `count` of those that match. */
	bool limited;
	uint32_t count;
};

/* Returns EXIT_SUCCESS, or says what is wrong and returns EXIT_USAGE. */
int filter_parse(const struct arguments *arguments, struct filter *filter);
bool filter_matches(const struct filter *filter, const struct entry *entry);

#endif
