// SPDX-License-Identifier: Apache-2.0
/* Runs a policy, and turns what it left in the tables into canonical rows. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/compiler/compiler.h"
#include "cli/compiler/sandbox.h"
#include "cli/compiler/values.h"
#include "cli/compiler/worker.h"
#include "cli/util/file.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "common/formats/bundle.h"
#include "common/rows/check.h"
#include "common/rows/peer.h"
#include "common/rows/site.h"
#include "common/rows/syntax.h"
#include "common/util/macros.h"
#include "common/util/text.h"

/* More than a bundle holds beside its rows: magic, signature, the monitor's key and the serial. */
#define BUNDLE_OVERHEAD 256

struct compiler {
	struct sandbox sandbox;
	struct who_cache whos;
	struct arena *arena;
	struct problem *problem;
};

/* Each reads trimmed `text`, which is not empty, into the member of a row. */
typedef bool read_cell(struct compiler *compiler, const char *text, void *member);

static bool keep(struct compiler *compiler, const char *text, void *member)
{
	*(char **)member = arena_text(compiler->arena, text);
	return true;
}

static bool read_word(struct compiler *compiler, const char *text, void *member)
{
	keep(compiler, text, member);
	for (char *letter = *(char **)member; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return true;
}

/* Without leading zeros, so that equal rows are spelled alike. policy_check() judges the rest. */
static bool read_count(struct compiler *compiler, const char *text, void *member)
{
	while (text[0] == '0' && isdigit((unsigned char)text[1]))
		text++;
	return keep(compiler, text, member);
}

static bool read_tag(struct compiler *compiler, const char *text, void *member)
{
	char name[POLICY_MAX_TAG_NAME + 1];

	return policy_parse_tag(text, name, compiler->problem) && keep(compiler, name, member);
}

static bool read_path(struct compiler *compiler, const char *text, void *member)
{
	char path[POLICY_MAX_PATH + 1];

	return policy_parse_path(text, path, compiler->problem) && keep(compiler, path, member);
}

/* Without the spaces beside a colon or slash. Those inside a path are part of a name. */
static char *without_stray_spaces(const char *text)
{
	char *tidy = must(strdup(text)), *end = tidy;
	const char *colon = NULL;

	while (*text && !(colon && colon + 1 == end && *text == '/')) {
		const char *next = text;

		while (space_length(next))
			next += space_length(next);
		if (next > text && (strchr(":/", *next) || (end > tidy && strchr(":/", end[-1])))) {
			text = next;
			continue;
		}
		if (*text == ':' && !colon)
			colon = end;
		*end++ = *text++;
	}
	memcpy(end, text, strlen(text) + 1);
	return tidy;
}

static bool read_destination(struct compiler *compiler, const char *text, void *member)
{
	AUTO_FREE char *tidy = without_stray_spaces(text);
	struct policy_destination destination;

	if (!policy_parse_destination(tidy, &destination, compiler->problem))
		return suggest_ascii_name(compiler->problem);
	return keep(compiler, destination.text, member);
}

static bool read_host_name(struct compiler *compiler, const char *text, void *member)
{
	char name[POLICY_MAX_HOST_NAME + 1];
	struct policy_site site;
	struct problem unused;

	if (policy_parse_host_name(text, name, compiler->problem))
		return keep(compiler, name, member);
	if (policy_looks_like_site(text) && policy_parse_site(text, &site, &unused))
		return FAIL(compiler->problem, INVALID,
			    "a row of hosts takes only a name; did you mean '%s'?", site.name);
	return suggest_ascii_name(compiler->problem);
}

static bool read_address(struct compiler *compiler, const char *text, void *member)
{
	AUTO_FREE char *tidy = without_stray_spaces(text);
	char network[POLICY_NETWORK_SIZE];
	uint8_t address[16], prefix;

	return policy_parse_host_address(tidy, address, &prefix, network, compiler->problem) &&
	       keep(compiler, network, member);
}

static bool read_peer_name(struct compiler *compiler, const char *text, void *member)
{
	char name[POLICY_MAX_PEER_NAME + 1];

	return policy_parse_peer_name(text, name, compiler->problem) &&
	       keep(compiler, name, member);
}

static bool read_peer_key(struct compiler *compiler, const char *text, void *member)
{
	struct policy_peer peer;

	return policy_parse_peer_key(text, &peer, compiler->problem) &&
	       keep(compiler, peer.key_text, member);
}

static bool read_peer_address(struct compiler *compiler, const char *text, void *member)
{
	AUTO_FREE char *tidy = without_stray_spaces(text);
	struct policy_peer peer;

	return policy_parse_peer_address(tidy, &peer, compiler->problem) &&
	       keep(compiler, peer.address_text, member);
}

/* Without empty lines, or the spaces around each line that come of pasting it into SQL. */
static bool read_lines(struct compiler *compiler, const char *text, void *member)
{
	AUTO_FREE char *copy = format("%s", text), *joined = NULL;
	AUTO_LIST struct list lines = { 0 };

	for (char *rest = copy; rest;) {
		AUTO_FREE char *line = trimmed(strsep(&rest, "\r\n"));

		if (*line)
			list_add(&lines, line);
	}
	joined = join(lines.items, "\n");
	return keep(compiler, joined, member);
}

static bool read_who(struct compiler *compiler, const char *text, void *member)
{
	*(Citadel__Who **)member = who_parse(&compiler->whos, text, compiler->problem);
	return *(Citadel__Who **)member;
}

static bool read_until(struct compiler *compiler, const char *text, void *member)
{
	return until_parse(text, member, compiler->problem);
}

static bool read_truth(struct compiler *compiler, const char *text, void *member)
{
	static const char *const words[] = { "0", "1", "false", "true", "no", "yes" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*(protobuf_c_boolean *)member = i % 2;
			return true;
		}
	}
	return FAIL(compiler->problem, INVALID, "automatic must be TRUE or FALSE, not '%.60s'",
		    text);
}

static const struct cell_kind {
	const char *column;
	/* NULL for any table that is not listed before it. */
	const char *table;
	read_cell *read;
	/* What NULL and '' stand for, if the column may be left blank; "" leaves the member unset.
	 */
	const char *blank;
} cell_kinds[] = {
	{ "name", "settings", read_word, NULL },
	{ "name", "quotas", read_word, NULL },
	{ "name", "hosts", read_host_name, NULL },
	{ "name", "peers", read_peer_name, NULL },
	{ "key", "peers", read_peer_key, NULL },
	{ "address", "peers", read_peer_address, NULL },
	{ "name", NULL, read_tag, NULL },
	{ "value", NULL, read_word, NULL },
	{ "kind", NULL, read_word, "secrecy" },
	{ "tag", NULL, read_tag, NULL },
	{ "other", NULL, read_tag, NULL },
	{ "path", NULL, read_path, NULL },
	{ "who", NULL, read_who, NULL },
	{ "privilege", NULL, read_word, NULL },
	{ "destination", NULL, read_destination, NULL },
	{ "source", NULL, read_destination, NULL },
	{ "secret", NULL, keep, NULL },
	{ "key", NULL, keep, NULL },
	{ "header", NULL, keep, NULL },
	{ "approvals", NULL, read_count, NULL },
	{ "automatic", NULL, read_truth, "" },
	{ "because", NULL, keep, "" },
	/* These may be NULL but not '': a variable that came out empty must not widen a row. */
	{ "program", NULL, read_path, NULL },
	{ "until", NULL, read_until, NULL },
	{ "address", NULL, read_address, NULL },
	{ "ca", NULL, read_lines, NULL },
};

static const struct cell_kind *kind_of(const struct table *table, const struct column *column)
{
	for (size_t i = 0; i < ARRAY_SIZE(cell_kinds); i++) {
		const struct cell_kind *kind = &cell_kinds[i];

		if (strcmp(kind->column, column->name) == 0 &&
		    (!kind->table || strcmp(kind->table, table->name) == 0))
			return kind;
	}
	abort();
}

/* `cells` has the rowid, and then the table's columns. */
static bool read_column(struct compiler *compiler, const struct table *table, int index,
			sqlite3_stmt *cells, ProtobufCMessage *row)
{
	const struct column *column = &table->columns[index];
	const struct cell_kind *kind = kind_of(table, column);
	bool null = sqlite3_column_type(cells, index + 1) == SQLITE_NULL;
	const char *raw = null ? "" : must((void *)sqlite3_column_text(cells, index + 1));
	AUTO_FREE char *text = trimmed(raw);
	const char *value = *text ? text : kind->blank;

	if (strlen(raw) != (size_t)sqlite3_column_bytes(cells, index + 1))
		return FAIL(compiler->problem, INVALID, "%s holds a NUL", column->name);
	if (!value && !null)
		return FAIL(compiler->problem, INVALID,
			    "%s is empty; give it a value, or NULL if it is optional",
			    column->name);
	return !value || !*value || kind->read(compiler, value, &MEMBER(char, row, column->field));
}

static ProtobufCMessage *read_row(struct compiler *compiler, const struct table *table,
				  sqlite3_stmt *cells)
{
	uint32_t line = sandbox_line_of(&compiler->sandbox, table, sqlite3_column_int64(cells, 0));
	const ProtobufCMessageDescriptor *type = table->field->descriptor;
	ProtobufCMessage *row = arena_message(compiler->arena, type);
	bool good = row;

	for (int i = 0; good && table->columns[i].field; i++)
		good = read_column(compiler, table, i, cells, row);
	if (!arena_succeeded(compiler->arena, compiler->problem) || !good) {
		compiler->problem->line = line;
		return NULL;
	}
	MEMBER(uint32_t, row, protobuf_c_message_descriptor_get_field_by_name(type, "line")) = line;
	return row;
}

static void finalize(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
}

static bool read_table(struct compiler *compiler, const struct table *table,
		       Citadel__Policy *policy)
{
	AUTO_FREE char *query = format("SELECT rowid, * FROM main.%s ORDER BY rowid", table->name);
	__attribute__((cleanup(finalize))) sqlite3_stmt *cells = NULL;
	AUTO_FREE ProtobufCMessage **rows = NULL;
	size_t count = 0;
	int code;

	sqlite3_prepare_v2(compiler->sandbox.db, query, -1, &cells, NULL);
	while ((code = sqlite3_step(must(cells))) == SQLITE_ROW) {
		rows = grow(rows, count, sizeof(void *));
		rows[count] = read_row(compiler, table, cells);
		if (!rows[count++])
			return false;
	}
	if (code != SQLITE_DONE)
		return FAIL(compiler->problem, FAILED, "%s", sqlite3_errstr(code));
	ROWS(policy, table) = arena_alloc(compiler->arena, count * sizeof(void *));
	for (size_t i = 0; ROWS(policy, table) && i < count; i++)
		ROWS(policy, table)[ROW_COUNT(policy, table)++] = rows[i];
	return arena_succeeded(compiler->arena, compiler->problem);
}

static bool read_tables(struct compiler *compiler, Citadel__Policy *policy)
{
	sandbox_finish(&compiler->sandbox);
	for (const struct table *table = schema_tables(); table->name; table++)
		if (sandbox_has(&compiler->sandbox, table) && !read_table(compiler, table, policy))
			return false;
	if (citadel__policy__get_packed_size(policy) > BUNDLE_MAX_SIZE - BUNDLE_OVERHEAD)
		return FAIL(compiler->problem, LIMIT, "the rows would not fit a bundle of %zu MiB",
			    BUNDLE_MAX_SIZE >> 20);
	return true;
}

static void compiler_free(struct compiler *compiler)
{
	sandbox_close(&compiler->sandbox);
	who_cache_free(&compiler->whos);
}

static Citadel__Policy *compile_here(const char *name, struct buffer *source, struct arena *arena,
				     struct hidden_tables *hidden, struct problem *problem)
{
	__attribute__((cleanup(compiler_free))) struct compiler compiler = {
		.whos.arena = arena,
		.arena = arena,
		.problem = problem,
	};
	Citadel__Policy *policy = must(arena_message(arena, &citadel__policy__descriptor));

	policy->source = arena_text(arena, name);
	text_make_printable(policy->source);
	sandbox_open(&compiler.sandbox);
	if (!source_decode(source, problem) ||
	    !run_statements(&compiler.sandbox, source->data, problem) ||
	    !read_tables(&compiler, policy) || !policy_check(policy, problem))
		return NULL;
	*hidden = compiler.sandbox.hidden;
	return policy;
}

struct job {
	const char *name;
	struct buffer *source;
	struct arena *arena;
};

/* Sends a struct hidden_tables, and then the packed rows. */
static bool compile_and_send(void *argument, int fd, struct problem *problem)
{
	const struct job *job = argument;
	struct hidden_tables hidden;
	const Citadel__Policy *policy =
		compile_here(job->name, job->source, job->arena, &hidden, problem);
	AUTO_FREE uint8_t *packed = NULL;

	if (!policy)
		return false;
	packed = must(malloc(citadel__policy__get_packed_size(policy) + 1));
	return (write_all(fd, &hidden, sizeof(hidden)) == 0 &&
		write_all(fd, packed, citadel__policy__pack(policy, packed)) == 0) ||
	       FAIL(problem, FAILED, "cannot pass the rows on: %m");
}

Citadel__Policy *compile(const char *name, struct buffer *source, struct arena *arena,
			 struct hidden_tables *hidden, struct problem *problem)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	struct job job = { name, source, arena };
	ProtobufCBinaryData sent;
	Citadel__Policy *policy;

	if (!worker_run(compile_and_send, &job, sizeof(*hidden) + BUNDLE_MAX_SIZE, &packed,
			problem))
		return NULL;
	sent = bytes_of(&packed);
	memcpy(hidden, sent.data, sizeof(*hidden));
	sent.data += sizeof(*hidden);
	sent.len -= sizeof(*hidden);
	policy = arena_unpack(arena, &citadel__policy__descriptor, sent);
	if (!policy)
		problem_set(problem, CITADEL__CODE__CODE_FAILED, "out of memory");
	return policy;
}
