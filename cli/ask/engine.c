// SPDX-License-Identifier: Apache-2.0
/* The monitor's own policy module, on a database in memory. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/ask/ask.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"

#define BUDGET ((size_t)512 << 20)
/* No real `because` holds it. The index of a row in the catalog follows. */
#define MARK '\x01'

static void *copy_of(struct engine *engine, const void *data, size_t size, size_t extra)
{
	void *copy = must(arena_alloc(&engine->arena, size + extra + 1));

	return size ? memcpy(copy, data, size) : copy;
}

/* The module names a rule only by its `because`, so each is loaded with a mark in that place. */
static void mark_rules(struct engine *engine, Citadel__Policy *rows)
{
	const struct catalog *catalog = engine->catalog;

	rows->grants = copy_of(engine, NULL, 0, rows->n_grants * sizeof(void *));
	rows->releases = copy_of(engine, NULL, 0, rows->n_releases * sizeof(void *));
	rows->endorsements = copy_of(engine, NULL, 0, rows->n_endorsements * sizeof(void *));
	rows->trials = copy_of(engine, NULL, 0, rows->n_trials * sizeof(void *));
	rows->credentials = copy_of(engine, NULL, 0, rows->n_credentials * sizeof(void *));
	rows->signers = copy_of(engine, NULL, 0, rows->n_signers * sizeof(void *));
	rows->n_grants = rows->n_releases = rows->n_endorsements = rows->n_trials = 0;
	rows->n_credentials = rows->n_signers = 0;
	for (size_t i = 0; i < catalog->row_count; i++) {
		const struct row *row = &catalog->rows[i];
		char *mark;
		void *copy;

		/* No question is about a review. */
		if (!row->who || row->effect == EFFECT_REVIEW)
			continue;
		mark = arena_printf(&engine->arena, "%c%zu", MARK, i);
		copy = copy_of(engine, row->message, row->message->descriptor->sizeof_message, 0);
		if (row->effect == EFFECT_RELEASE)
			(rows->releases[rows->n_releases++] = copy)->because = mark;
		else if (row->effect == EFFECT_ENDORSEMENT)
			(rows->endorsements[rows->n_endorsements++] = copy)->because = mark;
		else if (row->effect == EFFECT_TRIAL)
			(rows->trials[rows->n_trials++] = copy)->because = mark;
		else if (row->effect == EFFECT_CREDENTIAL)
			(rows->credentials[rows->n_credentials++] = copy)->because = mark;
		else if (row->effect == EFFECT_SIGN)
			(rows->signers[rows->n_signers++] = copy)->because = mark;
		else
			(rows->grants[rows->n_grants++] = copy)->because = mark;
	}
}

static bool declare_members(struct engine *engine, Citadel__Policy *rows, const struct list *tags)
{
	rows->tags = copy_of(engine, rows->tags, rows->n_tags * sizeof(void *),
			     tags->count * sizeof(void *));
	for (size_t i = 0; i < tags->count; i++) {
		const char *name = tags->items[i];
		const Citadel__TagRow *row = catalog_declaration(engine->catalog, name);
		Citadel__TagRow *member;

		if (!row) {
			AUTO_FREE char *cause = catalog_unknown_tag(engine->catalog, name);

			return FAIL(&engine->problem, NOT_FOUND, "%s", cause);
		}
		if (strcmp(row->name, name) == 0)
			continue;
		member = rows->tags[rows->n_tags++] = copy_of(engine, row, sizeof(*row), 0);
		member->name = (char *)name;
	}
	return true;
}

bool engine_open(struct engine *engine, const struct catalog *catalog, const struct list *tags)
{
	Citadel__Policy rows = *catalog->policy;
	struct problem *problem = &engine->problem;

	engine->catalog = catalog;
	engine->arena.budget = BUDGET;
	if (!declare_members(engine, &rows, tags) ||
	    !policy_files_list(&rows, &engine->files, problem))
		return false;
	mark_rules(engine, &rows);
	for (size_t i = 0; i < engine->files.count; i++)
		engine->files.files[i].id = i + 1;
	if (sqlite3_open(":memory:", &engine->db) != SQLITE_OK ||
	    sqlite3_exec(engine->db, "PRAGMA temp_store = MEMORY; BEGIN", NULL, NULL, NULL) !=
		    SQLITE_OK)
		return FAIL(problem, FAILED, "%s", sqlite3_errmsg(engine->db));
	engine->policy = policy_open(engine->db, randombytes_buf, problem);
	return engine->policy && arena_succeeded(&engine->arena, problem) &&
	       policy_load(engine->policy, &rows, &engine->files, problem);
}

void engine_close(struct engine *engine)
{
	if (engine->policy)
		policy_close(engine->policy);
	sqlite3_close(engine->db);
	policy_files_free(&engine->files);
	arena_clear(&engine->arena);
}

const struct row *engine_row(const struct engine *engine, const char *because)
{
	return *because == MARK ? &engine->catalog->rows[strtoul(because + 1, NULL, 10)] : NULL;
}

uint64_t engine_named_file(const struct engine *engine, Citadel__NamedFileKind kind,
			   const char *path)
{
	const struct policy_file *file = policy_files_find(&engine->files, kind, path);

	return file ? file->id : 0;
}

bool engine_label(struct engine *engine, const struct names *names, struct policy_label_id *label)
{
	Citadel__Label wire = CITADEL__LABEL__INIT;

	wire.secrecy = (char **)names->secrecy.items;
	wire.n_secrecy = names->secrecy.count;
	wire.integrity = (char **)names->integrity.items;
	wire.n_integrity = names->integrity.count;
	return policy_name_label(engine->policy, &wire, label, &engine->problem);
}
