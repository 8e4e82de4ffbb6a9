// SPDX-License-Identifier: Apache-2.0
/*
 * Cuts the source into statements, and an INSERT of several rows into one for each. That is how a
 * row comes to know its own line, and it keeps SQLite from holding a huge statement in memory.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/compiler/sandbox.h"
#include "cli/util/memory.h"
#include "common/util/macros.h"

/* A part of the source. */
struct span {
	const char *start, *end;
	uint32_t line;
};

struct statement {
	struct span whole;
	/* For INSERT ... VALUES: all up to the first row, and any ON CONFLICT after the last. */
	struct span head, tail;
	struct span *rows;
	size_t row_count;
	/* Which part of that form comes next, or that the statement does not have it. */
	enum {
		HEAD,
		BEFORE_ROW,
		ROW,
		AFTER_ROW,
		TAIL,
		OTHER
	} expecting;
	int depth;
};

static void statement_free(struct statement *statement)
{
	free(statement->rows);
}

static struct span span_of(const struct token *token)
{
	return (struct span){ token->start, token->end, token->line };
}

static void follow_head(struct statement *statement, const struct token *token)
{
	statement->head.end = token->end;
	if (token_is(token, "select") || token_is(token, "with") || token_is(token, "default"))
		statement->expecting = OTHER;
	else if (statement->depth == 0 && token_is(token, "values"))
		statement->expecting = BEFORE_ROW;
}

static void follow_form(struct statement *statement, const struct token *token)
{
	statement->depth += token_is(token, "(") - token_is(token, ")");
	switch (statement->expecting) {
	case HEAD:
		follow_head(statement, token);
		break;
	case BEFORE_ROW:
		statement->expecting = token_is(token, "(") ? ROW : OTHER;
		statement->rows = grow(statement->rows, statement->row_count, sizeof(struct span));
		statement->rows[statement->row_count++] = span_of(token);
		break;
	case ROW:
		statement->rows[statement->row_count - 1].end = token->end;
		/* A query in a row must not see the rows before it. */
		if (token_is(token, "from"))
			statement->expecting = OTHER;
		else if (statement->depth == 0)
			statement->expecting = AFTER_ROW;
		break;
	case AFTER_ROW:
		if (token_is(token, ",")) {
			statement->expecting = BEFORE_ROW;
		} else {
			statement->expecting = token_is(token, "on") ? TAIL : OTHER;
			statement->tail = span_of(token);
		}
		break;
	case TAIL:
		statement->tail.end = token->end;
		break;
	case OTHER:
		break;
	}
}

/* Reads up to the next semicolon or the end. The statement may be empty. */
static bool read_statement(struct lexer *lexer, struct statement *statement,
			   struct problem *problem)
{
	struct token token;

	if (!lexer_next(lexer, &token, problem))
		return false;
	statement->whole = (struct span){ token.start, token.start, token.line };
	statement->head = statement->tail = statement->whole;
	statement->expecting =
		token_is(&token, "insert") || token_is(&token, "replace") ? HEAD : OTHER;
	while (*token.start && !token_is(&token, ";")) {
		statement->whole.end = token.end;
		follow_form(statement, &token);
		if (!lexer_next(lexer, &token, problem))
			return false;
	}
	return true;
}

/* The line of the token that SQLite stopped at, or 0 if it names none. */
static uint32_t line_of_error(const struct sandbox *sandbox, const struct span *parts, size_t count)
{
#if SQLITE_VERSION_NUMBER >= 3038000
	ptrdiff_t offset = sqlite3_error_offset(sandbox->db);

	for (size_t i = 0; offset >= 0 && i < count; i++) {
		if (offset < parts[i].end - parts[i].start)
			return line_at(parts[i].start, parts[i].start + offset, parts[i].line);
		offset -= parts[i].end - parts[i].start;
	}
#else
	(void)sandbox;
	(void)parts;
	(void)count;
#endif
	return 0;
}

/* Runs the parts as one statement, whose row is at `line`. */
static bool run_parts(struct sandbox *sandbox, const struct span *parts, size_t count,
		      uint32_t line, struct problem *problem)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0;
	bool about_row;
	char *end;

	for (size_t i = 0; i < count; i++)
		size += (size_t)(parts[i].end - parts[i].start);
	end = text = must(malloc(size + 1));
	for (size_t i = 0; i < count; i++)
		end = mempcpy(end, parts[i].start, (size_t)(parts[i].end - parts[i].start));
	*end = '\0';
	if (sandbox_run(sandbox, text, size, line) == SQLITE_OK)
		return true;
	about_row = explain_failure(sandbox, problem);
	problem->line = line_of_error(sandbox, parts, count);
	if (!problem->line)
		problem->line = about_row ? line : parts[0].line;
	return false;
}

static bool run_statement(struct sandbox *sandbox, const struct statement *statement,
			  struct problem *problem)
{
	/*
	 * SQLite takes "text" for a string if there is no such column. In plain rows there are no
	 * columns, so that is what was meant. Anywhere else it would hide a misspelt one.
	 */
	sqlite3_db_config(sandbox->db, SQLITE_DBCONFIG_DQS_DML, statement->expecting == AFTER_ROW,
			  NULL);
	if (statement->expecting != AFTER_ROW && statement->expecting != TAIL)
		return run_parts(sandbox, &statement->whole, 1, statement->whole.line, problem);
	for (size_t i = 0; i < statement->row_count; i++) {
		const struct span parts[] = { statement->head, statement->rows[i],
					      statement->tail };

		if (!run_parts(sandbox, parts, ARRAY_SIZE(parts), parts[1].line, problem))
			return false;
	}
	return true;
}

static bool is_blank(const char *text)
{
	while (space_length(text))
		text += space_length(text);
	return !*text;
}

bool run_statements(struct sandbox *sandbox, char *text, struct problem *problem)
{
	struct lexer lexer = { .at = text, .line = 1 };
	uint32_t begun_at = 0;

	/* A failed export leaves such a file, and applying it would revoke everything. */
	if (is_blank(text))
		return FAIL_AT(problem, 1,
			       "the file is empty; a policy with no rows needs a comment");
	while (*lexer.at) {
		__attribute__((cleanup(statement_free))) struct statement statement = { 0 };

		if (!read_statement(&lexer, &statement, problem))
			return false;
		if (statement.whole.start == statement.whole.end)
			continue;
		if (sqlite3_get_autocommit(sandbox->db))
			begun_at = statement.whole.line;
		if (!run_statement(sandbox, &statement, problem))
			return false;
	}
	if (!sqlite3_get_autocommit(sandbox->db))
		return FAIL_AT(problem, begun_at,
			       "this transaction has no COMMIT; is the file cut short?");
	return true;
}
