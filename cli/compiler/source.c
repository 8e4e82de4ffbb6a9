// SPDX-License-Identifier: Apache-2.0
#include "cli/compiler/source.h"

#include <ctype.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "cli/util/memory.h"

#define DOS_END_OF_FILE '\x1a'

uint32_t line_at(const char *text, const char *at, uint32_t line)
{
	for (; text < at; text++)
		line += *text == '\n';
	return line;
}

/* By the byte-order mark, or by the NULs beside the first character: SQL starts with ASCII. */
static const char *wide_encoding(const struct buffer *source)
{
	const char *bytes = source->data;

	if (source->size >= 4 && !bytes[0] && !bytes[1])
		return "UTF-32BE";
	if (source->size >= 4 && !bytes[2] && !bytes[3] && (!bytes[1] || bytes[1] == '\xfe'))
		return "UTF-32LE";
	if (source->size >= 2 && (!bytes[0] || memcmp(bytes, "\xfe\xff", 2) == 0))
		return "UTF-16BE";
	if (source->size >= 2 && (!bytes[1] || memcmp(bytes, "\xff\xfe", 2) == 0))
		return "UTF-16LE";
	return NULL;
}

static bool convert(struct buffer *source, const char *encoding, struct problem *problem)
{
	iconv_t converter = iconv_open("UTF-8", encoding);
	size_t left = source->size, room = 2 * source->size;
	char *in = source->data, *text, *out;

	if ((intptr_t)converter == -1)
		return FAIL_AT(problem, 1, "this system cannot read %s; save it as UTF-8",
			       encoding);
	text = out = must(malloc(room + 1));
	iconv(converter, &in, &left, &out, &room);
	iconv_close(converter);
	*out = '\0';
	replace(&source->data, text);
	source->size = (size_t)(out - text);
	if (left)
		return FAIL_AT(problem, line_at(text, out, 1),
			       "the file starts as %s, but is cut short or damaged here", encoding);
	return true;
}

bool source_decode(struct buffer *source, struct problem *problem)
{
	const char *encoding = wide_encoding(source);
	char *out;

	if (encoding && !convert(source, encoding, problem))
		return false;
	if (source->size && source->data[source->size - 1] == DOS_END_OF_FILE)
		source->data[--source->size] = '\0';
	out = source->data;
	for (const char *in = source->data; in < source->data + source->size; in++) {
		if (!*in)
			return FAIL_AT(problem, line_at(source->data, out, 1),
				       "a NUL byte: this is not a text file");
		/* SQLite would take a lone CR for part of a comment, and skip the next line too. */
		if (*in != '\r')
			*out++ = *in;
		else if (in[1] != '\n')
			*out++ = '\n';
	}
	*out = '\0';
	source->size = (size_t)(out - source->data);
	return true;
}

static size_t length_of_any(const char *text, const char *const *characters)
{
	if ((unsigned char)*text < 0x80)
		return 0;
	for (; *characters; characters++)
		if (strncmp(text, *characters, strlen(*characters)) == 0)
			return strlen(*characters);
	return 0;
}

size_t space_length(const char *text)
{
	/* No-break, en, em, figure, thin, zero-width, narrow, ideographic; the byte-order mark. */
	static const char *const spaces[] = { "\u00a0", "\u2002", "\u2003", "\u2007", "\u2009",
					      "\u200b", "\u202f", "\u3000", "\ufeff", NULL };

	return isspace((unsigned char)*text) ? 1 : length_of_any(text, spaces);
}

char *trimmed(const char *text)
{
	const char *end;

	while (space_length(text))
		text += space_length(text);
	end = text;
	for (const char *at = text; *at;) {
		size_t space = space_length(at);

		at += space ? space : 1;
		if (!space)
			end = at;
	}
	return must(strndup(text, (size_t)(end - text)));
}

static bool is_curly_quote(const char *text)
{
	static const char *const quotes[] = { "\u2018", "\u2019", "\u201a", "\u201c", "\u201d",
					      "\u201e", "\u00ab", "\u00bb", "\u00b4", NULL };

	return length_of_any(text, quotes);
}

static bool fail_curly(uint32_t line, struct problem *problem)
{
	return FAIL_AT(problem, line,
		       "a curly quote, as word processors make; SQL needs straight ones: 'text'");
}

static bool skip_comment(struct lexer *lexer, struct problem *problem)
{
	char *end = lexer->at + 2;

	while (*end && !(end[0] == '*' && end[1] == '/'))
		end++;
	/* SQLite would ignore the rest of the file. */
	if (!*end)
		return FAIL_AT(problem, lexer->line, "this comment has no closing */");
	lexer->line = line_at(lexer->at, end, lexer->line);
	lexer->at = end + 2;
	return true;
}

static bool skip_blanks(struct lexer *lexer, struct problem *problem)
{
	for (;;) {
		char *at = lexer->at;
		size_t length = space_length(at);

		if (*at == '\n') {
			lexer->line++;
			lexer->at++;
		} else if (length) {
			lexer->at = (char *)memset(at, ' ', length) + length;
		} else if (at[0] == '-' && at[1] == '-') {
			while (*lexer->at && *lexer->at != '\n')
				lexer->at++;
		} else if (at[0] != '/' || at[1] != '*') {
			return true;
		} else if (!skip_comment(lexer, problem)) {
			return false;
		}
	}
}

/*
 * A missing quote pairs this one with the next string's first, on a later line. That shows as text
 * straight after the closing quote, and is reported here, where the fault is.
 */
static bool scan_quoted(struct lexer *lexer, struct problem *problem)
{
	char closing = *lexer->at == '[' ? ']' : *lexer->at;
	uint32_t first_line = lexer->line;
	char *at = lexer->at + 1;

	for (; *at && (*at != closing || (closing != ']' && at[1] == closing)); at++) {
		at += *at == closing;
		lexer->line += *at == '\n';
		if (lexer->line == first_line && is_curly_quote(at))
			lexer->curly_line = first_line;
	}
	if (*at && (lexer->line == first_line || space_length(at + 1) || strchr(",);|=-", at[1]))) {
		lexer->at = at + 1;
		return true;
	}
	if (lexer->curly_line == first_line)
		return fail_curly(first_line, problem);
	return FAIL_AT(problem, first_line, "a closing %c is missing%s", closing,
		       closing == '\'' ? "; inside a string, write an apostrophe as ''" : "");
}

static bool in_word(const char *at)
{
	if ((unsigned char)*at >= 0x80)
		return !space_length(at) && !is_curly_quote(at);
	return isalnum((unsigned char)*at) || *at == '_' || *at == '$';
}

bool lexer_next(struct lexer *lexer, struct token *token, struct problem *problem)
{
	if (!skip_blanks(lexer, problem))
		return false;
	*token = (struct token){ .start = lexer->at, .line = lexer->line };
	/* A token cannot start with these in UTF-8, but they are the curly quotes of Windows-1252.
	 */
	if (is_curly_quote(lexer->at) || (*lexer->at && strchr("\x91\x92\x93\x94", *lexer->at)))
		return fail_curly(lexer->line, problem);
	if (*lexer->at == '\x1b')
		return FAIL_AT(problem, lexer->line,
			       "a terminal's escape code; was this saved from coloured output?");
	if (*lexer->at && strchr("'\"`[", *lexer->at)) {
		if (!scan_quoted(lexer, problem))
			return false;
	} else if (in_word(lexer->at)) {
		while (in_word(lexer->at))
			lexer->at++;
	} else if (*lexer->at) {
		lexer->at++;
	}
	token->end = lexer->at;
	return true;
}

bool token_is(const struct token *token, const char *word)
{
	size_t length = strlen(word);

	return (size_t)(token->end - token->start) == length &&
	       strncasecmp(token->start, word, length) == 0;
}
