// SPDX-License-Identifier: Apache-2.0
#include "cli/log/rows.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/analysis/obstacle.h"
#include "cli/compiler/draft.h"
#include "cli/host/monitor.h"
#include "cli/host/probe.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

#define KIND(name) CITADEL__LOG_KIND__LOG_KIND_##name

struct needed_row {
	/* It is `verbatim` if no row would help, or only one of `hosts`. */
	struct suggestion suggestion;
	/* On the first event that lacked it, and what was in the way then. */
	struct advice advice;
	char *problem;
	uint64_t permitted, refused;
	/* It is from a refused request, which does not give the kind of the tag. */
	bool kind_unknown;
	/* Some event that lacked it was not on a terminal. */
	bool beyond_terminal;
	bool in_force;
};

static void forget_rows(struct needed_rows *rows)
{
	for (size_t i = 0; i < rows->count; i++) {
		suggestion_free(&rows->items[i].suggestion);
		advice_free(&rows->items[i].advice);
		free(rows->items[i].problem);
	}
	free(rows->items);
	json_decref(rows->indexes);
	*rows = (struct needed_rows){ .filter = rows->filter,
				      .local = rows->local,
				      .folders = rows->folders };
}

void needed_rows_free(struct needed_rows *rows)
{
	forget_rows(rows);
	list_free(&rows->folders);
}

static struct needed_row *find(const struct needed_rows *rows, const char *key)
{
	const json_t *index = json_object_get(rows->indexes, key);

	return index ? &rows->items[json_integer_value(index)] : NULL;
}

static struct needed_row *insert(struct needed_rows *rows, const char *key, struct needed_row row)
{
	if (!rows->indexes)
		rows->indexes = must(json_object());
	json_object_set_new_nocheck(rows->indexes, key, json_integer((json_int_t)rows->count));
	rows->items = grow(rows->items, rows->count, sizeof(row));
	rows->items[rows->count] = row;
	return &rows->items[rows->count++];
}

static char *text_of(ProtobufCBinaryData bytes)
{
	return format("%.*s", (int)bytes.len, bytes.len ? (char *)bytes.data : "");
}

/* Takes over `suggestion`. */
static void note(struct needed_rows *rows, const struct entry *entry,
		 const Citadel__Obstacle *obstacle, struct suggestion suggestion, bool kind_unknown)
{
	const Citadel__Explanation *detail = entry->event->detail;
	AUTO_FREE char *object = text_of(detail->object), *executable = text_of(detail->executable);
	const struct obstacle_report report = {
		.tag = obstacle->tag,
		.problem = obstacle->problem,
		.suggestion = &suggestion,
		.uid = detail->uid,
		.command = "",
		.executable = executable,
		.program = obstacle->program,
		.object = object,
		.leaks = is_lack_of_release(obstacle->problem),
		.scrutiny = rows->local ? SCRUTINY_LOCAL : SCRUTINY_FULL,
	};
	/* Pipes and the like are all one, whatever their number. */
	AUTO_FREE char *problem = format("%s: %.*s", obstacle->problem,
					 (int)strcspn(object, *object == '/' ? "" : ":"), object);
	AUTO_FREE char *key = suggestion.verbatim && !suggestion.is_host
				      ? format("%u %s", detail->uid, problem)
				      : suggestion_insert(&suggestion, false);
	const char *tag = suggestion.verbatim ? obstacle->tag : suggestion.tag;
	bool wanted = !rows->filter->tag || strcmp(tag, rows->filter->tag) == 0 ||
		      (suggestion.is_host && filter_matches(rows->filter, entry));
	struct needed_row *row;

	/* The row of a program that was replaced is no use, but another process may need it. */
	if (*obstacle->program)
		replace(&key, format("%s %s", key, executable));
	row = wanted ? find(rows, key) : NULL;
	if (wanted && !row && rows->count < POLICY_MAX_ROWS) {
		if (suggestion.verbatim)
			replace(&suggestion.tag, format("%s", obstacle->tag));
		row = insert(
			rows, key,
			(struct needed_row){ suggestion, advice_on(&report),
					     format("%s", *object ? problem : obstacle->problem),
					     .kind_unknown = kind_unknown });
	} else {
		suggestion_free(&suggestion);
	}
	if (!row) {
		rows->lost += wanted;
		return;
	}
	row->beyond_terminal |= strcmp(detail->output, "terminal") != 0;
	if (entry->event->kind == KIND(PERMITTED))
		row->permitted += entry->count;
	else
		row->refused += entry->count;
}

static bool is_probe(ProtobufCBinaryData command)
{
	return command.len == strlen(PROBE_NAME) &&
	       memcmp(command.data, PROBE_NAME, command.len) == 0;
}

static void note_signer(struct needed_rows *rows, const struct entry *entry)
{
	const Citadel__Explanation *detail = entry->event->detail;
	const Citadel__Label *own = detail->subject_label;
	const char *secrecy[] = { own && own->n_secrecy ? own->secrecy[0] : NULL, NULL };
	const char *integrity[] = { own && own->n_integrity ? own->integrity[0] : NULL, NULL };
	struct suggestion row;

	if (suggestion_of_signer(entry->event->text, detail->uid,
				 &(struct citadel_label){ secrecy, integrity }, &row))
		note(rows, entry,
		     &(Citadel__Obstacle){ .tag = row.tag, .problem = "", .program = "" }, row,
		     false);
}

void needed_rows_add(struct needed_rows *rows, const struct entry *entry)
{
	const Citadel__LogEvent *event = entry->event;
	const Citadel__Explanation *detail = event->detail;
	struct filter filter = *rows->filter;
	struct suggestion grant;

	/* What an earlier policy lacked, this one may have, or may refuse on purpose. */
	if (rows->superseded && !event->retracts)
		forget_rows(rows);
	rows->superseded = event->kind == KIND(POLICY) && !filter.since;
	if (event->kind == KIND(DROPPED) && entry->time >= filter.since)
		rows->lost += entry->count;
	/* The tag is matched against each row instead. */
	filter.tag = NULL;
	if ((event->kind != KIND(PERMITTED) && event->kind != KIND(REFUSAL)) || !detail ||
	    !filter_matches(&filter, entry) || is_probe(detail->command))
		return;
	rows->lost += event->abridged != 0;
	if (rows->local)
		strays_note(&rows->folders, entry);
	for (size_t i = 0; i < detail->n_obstacles; i++)
		note(rows, entry, detail->obstacles[i], suggestion_read(detail->obstacles[i]->row),
		     false);
	if (suggestion_from_cause(event->text, detail->uid, &grant))
		note(rows, entry,
		     &(Citadel__Obstacle){ .tag = grant.tag, .problem = "", .program = "" }, grant,
		     true);
	note_signer(rows, entry);
}

/* A row that the policy has already would be an error if it were appended. */
static void match_policy(struct needed_rows *rows, const Citadel__Policy *policy)
{
	AUTO_CATALOG struct catalog catalog = catalog_of(policy);

	for (size_t i = 0; i < rows->count; i++) {
		struct needed_row *row = &rows->items[i];

		if (!catalog_declaration(&catalog, row->suggestion.tag))
			continue;
		row->suggestion.undeclared = row->kind_unknown = false;
		row->suggestion.integrity = catalog_is_integrity(&catalog, row->suggestion.tag);
	}
	for (const struct row *row = catalog.rows; row < catalog.rows + catalog.row_count; row++) {
		AUTO_FREE char *key = NULL;
		struct needed_row *needed;

		if (row->effect == EFFECT_REVIEW || row->effect == EFFECT_TRIAL ||
		    row->effect == EFFECT_CREDENTIAL || !row->who ||
		    row->who->kind != CITADEL__WHO_KIND__WHO_KIND_USER || row->until)
			continue;
		key = suggestion_insert(&(struct suggestion){ .effect = row->effect,
							      .uid = row->who->id,
							      .tag = (char *)row->tag,
							      .destination = (char *)row->target,
							      .program = (char *)row->program,
							      .automatic = row->automatic },
					false);
		needed = find(rows, key);
		if (needed)
			needed->in_force = true;
	}
}

static bool helps(const struct needed_row *row)
{
	return (!row->suggestion.verbatim || row->suggestion.is_host) && !row->advice.useless;
}

/*
 * Returns whether someone must choose the row by hand: it defeats its tag, it opens a private
 * address, it lends a key, or there is no need.
 */
static bool list_warnings(const struct needed_rows *rows, const struct needed_row *row,
			  struct list *warnings)
{
	const struct suggestion *suggestion = &row->suggestion;
	bool grant =
		suggestion->effect != EFFECT_RELEASE && suggestion->effect != EFFECT_ENDORSEMENT;

	/* Only now is the kind of a grant's tag known. */
	if (grant && helps(row))
		suggestion_warnings(suggestion, rows->local ? SCRUTINY_LOCAL : SCRUTINY_FULL,
				    warnings);
	else
		list_add_all(warnings, row->advice.warnings.items);
	if (row->kind_unknown && suggestion->effect == EFFECT_ADD)
		list_addf(warnings, "if %s is an integrity tag, 'add' defeats it", suggestion->tag);
	return row->advice.needless || suggestion->is_host || suggestion->effect == EFFECT_SIGN ||
	       suggestion->effect == (suggestion->integrity ? EFFECT_ADD : EFFECT_REMOVE);
}

static void print_row(const struct needed_rows *rows, const struct needed_row *row,
		      const char *declaration, json_t *array)
{
	AUTO_FREE char *sql = suggestion_insert(&row->suggestion, rows->local);
	AUTO_FREE char *narrower = helps(row) && !row->beyond_terminal
					   ? suggestion_for_terminal(&row->suggestion, rows->local)
					   : must(strdup(""));
	const char *problem = row->advice.problem ? row->advice.problem : row->problem;
	AUTO_LIST struct list warnings = { 0 };
	bool disabled = list_warnings(rows, row, &warnings);

	if (array) {
		/* clang-format off */
		json_array_append_new(array, json_pack("{so so so so so so sI sI sb so}",
			"tag", json_of_text(row->suggestion.tag),
			"problem", json_of_text(problem),
			"fixes", json_of_fixes(&row->advice),
			"row", json_of_text(helps(row) ? sql : NULL),
			"narrower_row", json_of_text(narrower),
			"declaration", json_of_text(declaration),
			"permitted", (json_int_t)row->permitted,
			"refused", (json_int_t)row->refused,
			"commented_out", disabled,
			"warnings", json_of_list(warnings.items)));
		/* clang-format on */
		return;
	}
	printf("\n-- Permitted %" PRIu64 ", refused %" PRIu64 ".\n", row->permitted, row->refused);
	if (!helps(row))
		say("-- No row to suggest: %s.", problem);
	else if (is_redirection(problem))
		say("-- Obstacle: %s.", problem);
	for (size_t i = 0; i < row->advice.count; i++)
		say("-- %s: %s", i ? "Or" : "Safe fix", row->advice.fixes[i].text);
	for (size_t i = 0; i < warnings.count; i++)
		say("-- Warning: %s.", warnings.items[i]);
	if (*narrower)
		say("-- Narrower row: %s", narrower);
	if (*declaration)
		say("%s", declaration);
	if (helps(row))
		say("%s%s", disabled ? "-- " : "", sql);
}

/* Each tag is declared before the first of its rows. Returns how many there were. */
static size_t print_missing(const struct needed_rows *rows, bool with_row, json_t *array)
{
	AUTO_JSON json_t *declared = must(json_object());
	size_t count = 0;

	for (size_t i = 0; i < rows->count; i++) {
		const struct needed_row *row = &rows->items[i];
		AUTO_FREE char *declaration = suggestion_declaration(&row->suggestion);

		if (row->in_force || helps(row) != with_row)
			continue;
		print_row(rows, row,
			  !with_row || json_object_get(declared, declaration) ? "" : declaration,
			  array);
		json_object_set_new_nocheck(declared, declaration, json_true());
		count++;
	}
	return count;
}

void needed_rows_print(struct needed_rows *rows, bool json)
{
	json_t *array = json ? must(json_array()) : NULL,
	       *others = json ? must(json_array()) : NULL;
	json_t *strays = json ? must(json_array()) : NULL;
	AUTO_DRAFT struct draft in_force = { 0 };

	if (rows->superseded)
		forget_rows(rows);
	if ((rows->count || rows->folders.count) && rows->local && monitor_is_connected() &&
	    is_admin() && load_in_force(&in_force) == 0)
		match_policy(rows, in_force.policy.rows);
	/* The policy may end in a comment with no line end, or in a statement with no semicolon. */
	if (!json)
		puts("\n; -- From 'citadel log --rows'. Any process can cause a row here: read each one.");
	print_missing(rows, false, others);
	if (!print_missing(rows, true, array) && !json)
		puts("-- No row was missing.");
	strays_show(&rows->folders, in_force.policy.rows, strays);
	if (json)
		print_json(json_pack("{so so so sI}", "rows", array, "without_row", others,
				     "labelled", strays, "lost", (json_int_t)rows->lost));
	if (rows->lost)
		complain("warning: %" PRIu64 " event%s lost or cut short, so rows may be missing",
			 rows->lost, rows->lost == 1 ? " was" : "s were");
}
