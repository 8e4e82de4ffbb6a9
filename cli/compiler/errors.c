// SPDX-License-Identifier: Apache-2.0
/* Rewords SQLite's commonest complaints. One that is not recognised is passed on as it is. */
#include <stdio.h>
#include <string.h>

#include "cli/compiler/sandbox.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/util/macros.h"
#include "common/util/text.h"

#define CAUSE(problem, ...) problem_set(problem, CITADEL__CODE__CODE_INVALID, __VA_ARGS__)

static void unknown_name(const char *what, const char *name, const struct list *right,
			 struct problem *problem)
{
	const char *dot = strrchr(name, '.');
	struct text_nearest nearest = { .word = dot ? dot + 1 : name };
	AUTO_FREE char *all = join(right->items, ", ");

	for (size_t i = 0; i < right->count; i++)
		text_nearest_offer(&nearest, right->items[i]);
	if (nearest.best)
		CAUSE(problem, "unknown %s '%s'; did you mean '%s'?", what, name, nearest.best);
	else
		CAUSE(problem, "unknown %s '%s'; there are %s", what, name, all);
}

static void unknown_table(const char *name, struct problem *problem)
{
	AUTO_LIST struct list names = { 0 };

	for (const struct table *table = schema_tables(); table->name; table++)
		list_add(&names, table->name);
	unknown_name("table", name, &names, problem);
}

static void unknown_column(const struct table *table, const char *name, struct problem *problem)
{
	AUTO_LIST struct list names = { 0 };

	for (const struct column *column = table->columns; column->field; column++)
		list_add(&names, column->name);
	unknown_name("column", name, &names, problem);
}

/* A bare word in an expression: a misspelt column, or text that lacks its quotes. */
static void unknown_word(const char *word, struct problem *problem)
{
	struct text_nearest nearest = { .word = word };

	for (const struct table *table = schema_tables(); table->name; table++)
		for (const struct column *column = table->columns; column->field; column++)
			text_nearest_offer(&nearest, column->name);
	if (nearest.best && nearest.distance)
		CAUSE(problem, "unknown column '%s'; did you mean '%s'? Text goes in single quotes",
		      word, nearest.best);
	else
		CAUSE(problem, "unknown column '%s'; text goes in single quotes", word);
}

static void syntax_error(const char *word, struct problem *problem)
{
	static const char *const starts[] = { "insert", "update", "delete", "create", "commit" };
	const char *hint = "";

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (strcasecmp(word, starts[i]) == 0)
			hint = "; is a semicolon missing before it?";
	if (strcmp(word, "(") == 0 || word[0] == '\'')
		hint = "; is a comma missing before it?";
	CAUSE(problem, "syntax error at %s%s", word, hint);
}

bool explain_failure(const struct sandbox *sandbox, struct problem *problem)
{
	const char *message = sqlite3_errmsg(sandbox->db);
	char first[128], second[128];

	if (sandbox->stopped) {
		*problem = sandbox->cause;
	} else if (sscanf(message, "no such table: %127[^\n]", first) == 1) {
		unknown_table(first, problem);
		return false;
	} else if (sscanf(message, "table %127s has no column named %127[^\n]", first, second) ==
			   2 &&
		   sandbox_built_in(sandbox, first)) {
		unknown_column(schema_find(first), second, problem);
		return false;
	} else if (sscanf(message, "no such column: \"%127[^\"]", first) == 1 ||
		   sscanf(message, "no such column: %127[^\n]", first) == 1) {
		/* Newer versions of SQLite keep a word's double quotes, and add a hint. */
		unknown_word(first, problem);
	} else if (sscanf(message, "NOT NULL constraint failed: %127[^.].%127s", first, second) ==
		   2) {
		CAUSE(problem, "a row of %s needs a value for %s", first, second);
	} else if (sscanf(message, "UNIQUE constraint failed: %127[^.].%127s", first, second) ==
		   2) {
		CAUSE(problem, "duplicate row: %s already has one with this %s", first, second);
	} else if (sscanf(message, "near \"%127[^\"]", first) == 1 && strstr(message, "syntax")) {
		syntax_error(first, problem);
	} else if (strcmp(message, "incomplete input") == 0) {
		CAUSE(problem,
		      "this statement ends too soon: a stray comma, or a missing bracket?");
	} else if (strstr(message, "values were supplied")) {
		CAUSE(problem, "%s; name the columns after the table", message);
	} else {
		CAUSE(problem, "%s", message);
	}
	return true;
}
