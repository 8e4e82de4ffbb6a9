/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The scratch database that a policy's SQL runs in. It can touch nothing else.
 *
 * A table that can be hidden is created only when a statement would fail for lack of it, so a
 * policy that is older than the table runs in just the database that it was written for. Whichever
 * comes first, that or the policy's own table or view, has the name to the end. Otherwise a
 * ROLLBACK could bring back the policy's table in place of the built-in one.
 */
#ifndef CITADEL_CLI_COMPILER_SANDBOX_H
#define CITADEL_CLI_COMPILER_SANDBOX_H

#include "cli/compiler/schema.h"
#include "cli/compiler/source.h"
#include "common/util/problem.h"

/* Where a row came from. */
struct origin {
	const struct table *table;
	int64_t rowid;
	uint32_t line;
};

struct sandbox {
	sqlite3 *db;
	/* The line to which rows are put down as they are inserted. */
	uint32_t line;
	struct origin *origins;
	size_t origin_count;
	uint64_t steps;
	/* For each of schema_tables() that can be hidden, the line that first needed it; or 0. */
	uint32_t needed_at[SCHEMA_MAX_TABLES];
	struct hidden_tables hidden;
	/* Set once the sandbox has stopped something, which SQLite itself reports only vaguely. */
	bool stopped;
	struct problem cause;
};

void sandbox_open(struct sandbox *sandbox);
void sandbox_close(struct sandbox *sandbox);

/* As schema_find(), but NULL unless the name means the built-in table in this policy so far. */
const struct table *sandbox_built_in(const struct sandbox *sandbox, const char *name);
/* Whether the database holds that built-in table now. If not, it has no rows. */
bool sandbox_has(const struct sandbox *sandbox, const struct table *table);

/* Runs one statement, putting its rows down to `line`. Returns SQLite's result code. */
int sandbox_run(struct sandbox *sandbox, const char *statement, size_t size, uint32_t line);

/* Lifts the limits, once the policy has run, and readies sandbox_line_of(). */
void sandbox_finish(struct sandbox *sandbox);
uint32_t sandbox_line_of(const struct sandbox *sandbox, const struct table *table, int64_t rowid);

/* statements.c: runs all of a decoded source. */
MUST_CHECK bool run_statements(struct sandbox *sandbox, char *text, struct problem *problem);

/* errors.c: puts sandbox_run()'s failure into plain words. Returns whether it is about one row. */
bool explain_failure(const struct sandbox *sandbox, struct problem *problem);

#endif
