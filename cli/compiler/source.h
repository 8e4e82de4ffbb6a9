/* SPDX-License-Identifier: Apache-2.0 */
/* A policy's text: its encoding, and just enough of SQL's tokens to find statements and rows. */
#ifndef CITADEL_CLI_COMPILER_SOURCE_H
#define CITADEL_CLI_COMPILER_SOURCE_H

#include "cli/util/file.h"
#include "common/util/problem.h"

/* As FAIL(), for something wrong at a line. */
#define FAIL_AT(problem, at, ...)                                                                \
	(problem_set(problem, CITADEL__CODE__CODE_INVALID, __VA_ARGS__), (problem)->line = (at), \
	 false)

/* Leaves `source` as UTF-8 with no NUL, its lines ending with LF. */
MUST_CHECK bool source_decode(struct buffer *source, struct problem *problem);

/* The length of the space at `text`, which may be one that a word processor makes; or 0. */
size_t space_length(const char *text);
/* A copy with no such space at either end. */
char *trimmed(const char *text);
/* The line of `at`, in a text that starts on line `line`. */
uint32_t line_at(const char *text, const char *at, uint32_t line);

struct token {
	/* At the end of the text, `start` points to the NUL. */
	char *start, *end;
	uint32_t line;
};

/* Start with the text and line 1. It turns unusual spaces between tokens into plain ones. */
struct lexer {
	char *at;
	uint32_t line;
	/* The latest line with a curly quote inside a string, which may have been meant to end it.
	 */
	uint32_t curly_line;
};

MUST_CHECK bool lexer_next(struct lexer *lexer, struct token *token, struct problem *problem);
/* Is it this keyword or mark, in any letter case? */
bool token_is(const struct token *token, const char *word);

#endif
