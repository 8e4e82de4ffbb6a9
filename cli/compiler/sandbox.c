// SPDX-License-Identifier: Apache-2.0
#include "cli/compiler/sandbox.h"

#include <stdlib.h>
#include <string.h>

#include "cli/compiler/worker.h"
#include "cli/util/memory.h"
#include "common/rows/limits.h"
#include "common/util/sql.h"

#define MAX_STEPS 50000000
#define MAX_MEMORY_MIB 512
#define MAX_VALUE_SIZE 65536
#define STEPS_PER_CHECK 16

/* Keeps the first cause. */
#define STOP(sandbox, ...)                                                                        \
	do {                                                                                      \
		if (!(sandbox)->stopped)                                                          \
			problem_set(&(sandbox)->cause, CITADEL__CODE__CODE_INVALID, __VA_ARGS__); \
		(sandbox)->stopped = true;                                                        \
	} while (0)

static size_t index_of(const struct table *table)
{
	return (size_t)(table - schema_tables());
}

const struct table *sandbox_built_in(const struct sandbox *sandbox, const char *name)
{
	const struct table *table = schema_find(name);

	if (table && table->can_be_hidden && !sandbox->needed_at[index_of(table)])
		return NULL;
	return table;
}

bool sandbox_has(const struct sandbox *sandbox, const struct table *table)
{
	/* A ROLLBACK may have undone its creation. Any other failure is left for the next query. */
	return sandbox_built_in(sandbox, table->name) &&
	       sqlite3_table_column_metadata(sandbox->db, "main", table->name, NULL, NULL, NULL,
					     NULL, NULL, NULL) != SQLITE_ERROR;
}

static void guard_table(struct sandbox *sandbox, const char *name)
{
	if (sandbox_built_in(sandbox, name))
		STOP(sandbox, "the table %s is built in: a policy may only change its rows", name);
}

/* The policy is creating a table or view. */
static void claim_name(struct sandbox *sandbox, const char *name)
{
	const struct table *table = schema_find(name);

	if (!table || !table->can_be_hidden)
		guard_table(sandbox, name);
	else if (sandbox->needed_at[index_of(table)])
		STOP(sandbox, "line %u uses the built-in table %s; give this one another name",
		     sandbox->needed_at[index_of(table)], table->name);
	else if (!sandbox->hidden.lines[index_of(table)])
		sandbox->hidden.lines[index_of(table)] = sandbox->line;
}

/* What is not listed is refused. A policy may keep tables and views of its own. */
static int authorize(void *data, int action, const char *first, const char *second,
		     const char *database, const char *view)
{
	struct sandbox *sandbox = data;

	(void)database;
	(void)view;
	switch (action) {
	case SQLITE_SELECT:
	case SQLITE_READ:
	case SQLITE_RECURSIVE:
	case SQLITE_INSERT:
	case SQLITE_DELETE:
	case SQLITE_TRANSACTION:
	case SQLITE_SAVEPOINT:
	case SQLITE_REINDEX:
		break;
	case SQLITE_UPDATE:
		if (sandbox_built_in(sandbox, first) && strcasecmp(second, "rowid") == 0)
			STOP(sandbox, "a policy may not change a rowid");
		break;
	case SQLITE_FUNCTION:
		if (strcasecmp(second, "load_extension") == 0 ||
		    strcasecmp(second, "fts3_tokenizer") == 0)
			STOP(sandbox, "a policy may not load extensions");
		break;
	case SQLITE_CREATE_TABLE:
	case SQLITE_CREATE_TEMP_TABLE:
	case SQLITE_CREATE_VIEW:
	case SQLITE_CREATE_TEMP_VIEW:
		claim_name(sandbox, first);
		break;
	case SQLITE_DROP_TABLE:
	case SQLITE_DROP_TEMP_TABLE:
	case SQLITE_DROP_VIEW:
	case SQLITE_DROP_TEMP_VIEW:
		guard_table(sandbox, first);
		break;
	case SQLITE_CREATE_INDEX:
	case SQLITE_CREATE_TEMP_INDEX:
	case SQLITE_DROP_INDEX:
	case SQLITE_DROP_TEMP_INDEX:
		guard_table(sandbox, second);
		break;
	case SQLITE_ATTACH:
	case SQLITE_DETACH:
		STOP(sandbox, "a policy may not use ATTACH, DETACH or VACUUM");
		break;
	case SQLITE_PRAGMA:
		STOP(sandbox, "a policy may not use PRAGMA");
		break;
	default:
		STOP(sandbox, "a policy may not use ALTER, ANALYZE, triggers or virtual tables");
	}
	return sandbox->stopped ? SQLITE_DENY : SQLITE_OK;
}

static int count_steps(void *data)
{
	struct sandbox *sandbox = data;

	sandbox->steps += STEPS_PER_CHECK;
	if (sandbox->steps > MAX_STEPS)
		STOP(sandbox, "the policy takes more than %d steps; is this query endless?",
		     MAX_STEPS);
	return sandbox->stopped;
}

static void note_origin(void *data, int action, const char *database, const char *name,
			sqlite3_int64 rowid)
{
	struct sandbox *sandbox = data;
	const struct table *table =
		action == SQLITE_INSERT ? sandbox_built_in(sandbox, name) : NULL;

	(void)database;
	if (!table)
		return;
	if (sandbox->origin_count == POLICY_MAX_ROWS) {
		STOP(sandbox, "the policy inserts more than %d rows", POLICY_MAX_ROWS);
		return;
	}
	sandbox->origins = grow(sandbox->origins, sandbox->origin_count, sizeof(struct origin));
	sandbox->origins[sandbox->origin_count++] = (struct origin){ table, rowid, sandbox->line };
}

void sandbox_open(struct sandbox *sandbox)
{
	static const char *modules[] = { "json_each", "json_tree", NULL };
	sqlite3 *db = schema_open_blank();

	*sandbox = (struct sandbox){ .db = db };
	for (const struct table *table = schema_tables(); table->name; table++)
		if (!table->can_be_hidden)
			must(sqlite3_exec(db, table->definition, NULL, NULL, NULL) == SQLITE_OK
				     ? db
				     : NULL);
	sqlite3_hard_heap_limit64((sqlite3_int64)MAX_MEMORY_MIB << 20);
	sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
	sqlite3_limit(db, SQLITE_LIMIT_LENGTH, MAX_VALUE_SIZE);
	sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DDL, 0, NULL);
	must(sql_drop_extensions(db, modules) == SQLITE_OK ? db : NULL);
	sqlite3_set_authorizer(db, authorize, sandbox);
	sqlite3_progress_handler(db, STEPS_PER_CHECK, count_steps, sandbox);
	sqlite3_update_hook(db, note_origin, sandbox);
}

void sandbox_close(struct sandbox *sandbox)
{
	sqlite3_close(sandbox->db);
	free(sandbox->origins);
}

/* The table of the schema that the last statement failed for lack of, or NULL. */
static const struct table *missing_table(const struct sandbox *sandbox)
{
	static const char complaint[] = "no such table: ", database[] = "main.";
	const char *text = sqlite3_errmsg(sandbox->db);

	if (strncmp(text, complaint, strlen(complaint)) != 0)
		return NULL;
	text += strlen(complaint);
	if (strncasecmp(text, database, strlen(database)) == 0)
		text += strlen(database);
	return schema_find(text);
}

static void provide_table(struct sandbox *sandbox, const struct table *table)
{
	uint32_t hidden_at = sandbox->hidden.lines[index_of(table)];

	if (hidden_at) {
		STOP(sandbox, "line %u hides the built-in table %s; give that one another name",
		     hidden_at, table->name);
		return;
	}
	sqlite3_set_authorizer(sandbox->db, NULL, NULL);
	if (sqlite3_exec(sandbox->db, table->definition, NULL, NULL, NULL) != SQLITE_OK)
		STOP(sandbox, "cannot use the built-in table %s: %s", table->name,
		     sqlite3_errmsg(sandbox->db));
	else if (!sandbox->needed_at[index_of(table)])
		sandbox->needed_at[index_of(table)] = sandbox->line;
	sqlite3_set_authorizer(sandbox->db, authorize, sandbox);
}

/* As sqlite3_prepare_v2(), with the built-in tables that the statement needs. */
static int prepare(struct sandbox *sandbox, const char *statement, size_t size,
		   sqlite3_stmt **prepared, const char **rest)
{
	bool provided[SCHEMA_MAX_TABLES] = { false };

	for (;;) {
		int code = sqlite3_prepare_v2(sandbox->db, statement, (int)size, prepared, rest);
		const struct table *table = code == SQLITE_ERROR ? missing_table(sandbox) : NULL;

		if (!table || !table->can_be_hidden || provided[index_of(table)] ||
		    sandbox->stopped)
			return code;
		provide_table(sandbox, table);
		provided[index_of(table)] = true;
	}
}

int sandbox_run(struct sandbox *sandbox, const char *statement, size_t size, uint32_t line)
{
	sqlite3_stmt *prepared;
	const char *rest;
	int code;

	worker_at(line);
	sandbox->line = line;
	code = prepare(sandbox, statement, size, &prepared, &rest);
	/* It would be NULL, which in `program` or `until` widens the row. */
	if (code == SQLITE_OK && sqlite3_bind_parameter_count(prepared))
		STOP(sandbox, "a parameter such as ? or $NAME has no value in a policy");
	if (code == SQLITE_OK && rest != statement + size)
		STOP(sandbox, "cannot tell where this statement ends");
	if (code == SQLITE_OK && !sandbox->stopped) {
		while (sqlite3_step(prepared) == SQLITE_ROW)
			continue;
	}
	if (prepared)
		code = sqlite3_finalize(prepared);
	/* The system may have less to give than the limit allows. */
	if (code == SQLITE_NOMEM && sqlite3_memory_highwater(0) >> 20 < MAX_MEMORY_MIB / 2)
		STOP(sandbox, "out of memory");
	if (code == SQLITE_NOMEM)
		STOP(sandbox, "the policy needs more than %d MiB of memory", MAX_MEMORY_MIB);
	if (code == SQLITE_TOOBIG)
		STOP(sandbox, "a value or row is longer than %d bytes", MAX_VALUE_SIZE);
	return sandbox->stopped ? SQLITE_ABORT : code;
}

static int compare_rows(const void *left, const void *right)
{
	const struct origin *a = left, *b = right;

	if (a->table != b->table)
		return a->table < b->table ? -1 : 1;
	return (a->rowid > b->rowid) - (a->rowid < b->rowid);
}

static int compare_origins(const void *left, const void *right)
{
	const struct origin *a = left, *b = right;
	int order = compare_rows(a, b);

	return order ? order : (a->line > b->line) - (a->line < b->line);
}

void sandbox_finish(struct sandbox *sandbox)
{
	worker_at(0);
	sqlite3_progress_handler(sandbox->db, 0, NULL, NULL);
	sqlite3_hard_heap_limit64(0);
	if (sandbox->origins)
		qsort(sandbox->origins, sandbox->origin_count, sizeof(struct origin),
		      compare_origins);
}

uint32_t sandbox_line_of(const struct sandbox *sandbox, const struct table *table, int64_t rowid)
{
	const struct origin key = { table, rowid, 0 }, *found;

	if (!sandbox->origins)
		return 0;
	found = bsearch(&key, sandbox->origins, sandbox->origin_count, sizeof(key), compare_rows);
	/* A deleted row's rowid is used again, by a later line. */
	while (found && found + 1 < sandbox->origins + sandbox->origin_count &&
	       compare_rows(found + 1, &key) == 0)
		found++;
	return found ? found->line : 0;
}
