/* SPDX-License-Identifier: Apache-2.0 */
/* The cells that only the CLI can read, since a bundle holds them as numbers. Text comes trimmed.
 */
#ifndef CITADEL_CLI_COMPILER_VALUES_H
#define CITADEL_CLI_COMPILER_VALUES_H

#include "bundle.pb-c.h"
#include "common/util/arena.h"
#include "common/util/problem.h"

/* who.c */

/* Looks each `who` up once, however many rows have it. */
struct who_cache {
	struct arena *arena;
	void *tree;
};

/* The result belongs to the arena, and is shared between rows. */
MUST_CHECK Citadel__Who *who_parse(struct who_cache *cache, const char *text,
				   struct problem *problem);
void who_cache_free(struct who_cache *cache);
/* By name if the name still means that number on this machine, and otherwise by number. */
char *who_text(const Citadel__Who *who);

/* international.c */

/* If the problem is a host name that is not ASCII, adds its right spelling. Returns false. */
bool suggest_ascii_name(struct problem *problem);

/* until.c */

MUST_CHECK bool until_parse(const char *given, uint64_t *seconds, struct problem *problem);

#endif
