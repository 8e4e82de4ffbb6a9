// SPDX-License-Identifier: Apache-2.0
#include "cli/analysis/warnings.h"

#include <stdlib.h>
#include <string.h>

#include "cli/analysis/approvals.h"
#include "cli/analysis/peers.h"
#include "cli/analysis/sites.h"
#include "cli/analysis/width.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/syntax.h"

#define MAX_PRINTED 100
#define DIRECTORY "directory:"

struct review {
	const struct catalog *catalog;
	uint64_t now;
	/* For each row, how many before it are `add` grants that still count. */
	size_t *adds_before;
	const struct site_review *sites;
	const struct approvals *approvals;
	const struct peer_review *peers;
	struct warnings found;
};

static void add(struct review *review, uint32_t line, const char *kind, char *text)
{
	struct warnings *found = &review->found;

	found->items = grow(found->items, found->count, sizeof(*found->items));
	found->items[found->count++] = (struct warning){ line, kind, text, NULL };
}

static bool has_add(const struct review *review, const char *tag)
{
	struct row_range adds = catalog_rows(review->catalog, tag, EFFECT_ADD, EFFECT_ADD);
	const struct row *rows = review->catalog->rows;

	return review->adds_before[adds.end - rows] > review->adds_before[adds.first - rows];
}

/*
 * A grant to anyone at all will do, since `add` can be delegated and a label outlasts a change of
 * user. So will a creator, whom no row shows: only a tag that is declared or on a path has none.
 */
static bool can_be_held(const struct review *review, const char *tag)
{
	struct row_range paths = catalog_rows(review->catalog, tag, EFFECT_PATH, EFFECT_PATH);
	const Citadel__TagRow *family = catalog_family(review->catalog, tag);

	if (policy_is_family(tag) ||
	    (!catalog_tag(review->catalog, tag) && paths.first == paths.end))
		return true;
	return has_add(review, tag) || (family && has_add(review, family->name));
}

/* Why the label of a row's directory leaves it nothing to allow, or NULL. */
static char *void_by_label(const struct catalog *catalog, const struct row *row)
{
	const char *path = row->target + strlen(DIRECTORY);
	bool release = row->effect == EFFECT_RELEASE;

	if (strncmp(row->target, DIRECTORY, strlen(DIRECTORY)) != 0 || policy_is_family(row->tag))
		return NULL;
	for (const struct stamp *at = catalog_label(catalog, path); at; at = at->outer) {
		const char *tag = at->row->tag;
		const struct row *conflict;

		if (strcmp(tag, row->tag) == 0)
			return format("this row is never needed: line %u puts %s on %s itself",
				      at->row->line, tag, path);
		/* To get there takes the directory's secrecy tags, and to write takes the rest. */
		if (!release && catalog_is_integrity(catalog, tag))
			continue;
		conflict = catalog_conflict(catalog, tag, row->tag);
		if (conflict)
			return format("this row can never match: %s %s takes %s, which conflicts "
				      "with %s (line %u)",
				      release ? "writing in" : "reading", path, tag, row->tag,
				      conflict->line);
	}
	return NULL;
}

/* Why the row can never match, or NULL. */
static char *why_void(const struct review *review, const struct row *row)
{
	char *cause;

	if (has_ended(row, review->now)) {
		AUTO_FREE char *until = time_text(row->until);

		return format("this row can never match: its until passed at %s", until);
	}
	cause = site_why_void(review->sites, row);
	if (cause || !(is_exception(row) || row->effect == EFFECT_SIGN) || is_backup(row))
		return cause;
	if (*row->tag && !can_be_held(review, row->tag))
		return format("this row can never match: no grant lets any process add %s",
			      row->tag);
	return void_by_label(review->catalog, row);
}

static void review_row(struct review *review, const struct row *row)
{
	AUTO_LIST struct list wide = { 0 };
	AUTO_LIST struct list unmet = { 0 };
	char *bypass = approvals_bypass(review->approvals, row);
	char *cause = why_void(review, row), *override = site_override(review->sites, row);

	if (!cause)
		cause = peer_why_partial(review->peers, row);
	if (cause)
		add(review, row->line, "void", cause);
	if (override)
		add(review, row->line, "wide", override);
	if (bypass)
		add(review, row->line, "wide", bypass);
	approvals_why_void(review->approvals, row, &unmet);
	for (size_t i = 0; i < unmet.count; i++)
		add(review, row->line, "void", format("%s", unmet.items[i]));
	if (!has_ended(row, review->now))
		judge_width(row, catalog_is_integrity(review->catalog, row->tag), SCRUTINY_GRAVE,
			    &wide);
	for (size_t i = 0; i < wide.count; i++)
		add(review, row->line, "wide", format("%s", wide.items[i]));
}

static void review_path(struct review *review, const struct labelled_path *path)
{
	const Citadel__PathRow *row = path->stamp.row;

	if (path->label != &path->stamp)
		return;
	if (path->stamp.count > POLICY_MAX_LABEL_TAGS)
		add(review, row->line, "void",
		    format("%s cannot be labelled %s: it would have more than %d tags", row->path,
			   row->tag, POLICY_MAX_LABEL_TAGS));
	for (const struct stamp *at = path->stamp.outer; at; at = at->outer) {
		const struct row *conflict =
			catalog_conflict(review->catalog, row->tag, at->row->tag);

		if (conflict) {
			add(review, row->line, "void",
			    format("%s cannot be labelled %s: line %u gives it %s, and the two "
				   "conflict (line %u)",
				   row->path, row->tag, at->row->line, at->row->tag,
				   conflict->line));
			return;
		}
	}
}

static void review_peer(struct review *review, const Citadel__PeerRow *row)
{
	char *cause = peer_why_unused(review->peers, row);

	if (!cause)
		return;
	add(review, row->line, "void", cause);
	review->found.items[review->found.count - 1].unless_monitor = row->key;
}

static void review_hidden(struct review *review, const struct hidden_tables *hidden)
{
	const struct table *tables = schema_tables();

	for (size_t i = 0; tables[i].name; i++)
		if (hidden->lines[i])
			add(review, hidden->lines[i], "void",
			    format("this hides the built-in table %s, and its rows grant nothing; "
				   "give it another name",
				   tables[i].name));
}

static int compare_warnings(const void *left, const void *right)
{
	const struct warning *a = left, *b = right;

	return a->line != b->line ? (a->line > b->line) - (a->line < b->line)
				  : strcmp(a->text, b->text);
}

static struct warnings sorted(struct warnings warnings)
{
	if (warnings.count)
		qsort(warnings.items, warnings.count, sizeof(struct warning), compare_warnings);
	return warnings;
}

struct warnings warnings_of(const struct catalog *catalog, const struct hidden_tables *hidden,
			    uint64_t now)
{
	AUTO_FREE size_t *adds = must(calloc(catalog->row_count + 1, sizeof(*adds)));
	const Citadel__SettingRow *permissive = permissive_row(catalog->policy);
	__attribute__((cleanup(site_review_free))) struct site_review sites =
		site_review_of(catalog, now);
	__attribute__((cleanup(approvals_free))) struct approvals approvals =
		approvals_of(catalog, now);
	__attribute__((cleanup(peer_review_free))) struct peer_review peers =
		peer_review_of(catalog);
	struct review review = {
		.catalog = catalog,
		.now = now,
		.adds_before = adds,
		.sites = &sites,
		.approvals = &approvals,
		.peers = &peers,
	};

	for (size_t i = 0; i < catalog->row_count; i++)
		adds[i + 1] = adds[i] + (catalog->rows[i].effect == EFFECT_ADD &&
					 !has_ended(&catalog->rows[i], now));
	for (size_t i = 0; i < catalog->row_count; i++)
		review_row(&review, &catalog->rows[i]);
	for (size_t i = 0; i < catalog->policy->n_paths; i++)
		review_path(&review, &catalog->paths[i]);
	for (size_t i = 0; i < catalog->policy->n_peers; i++)
		review_peer(&review, catalog->policy->peers[i]);
	review_hidden(&review, hidden);
	warnings_drop_for_monitor(&review.found, catalog->policy->monitor_key);
	if (permissive)
		add(&review, permissive->line, "wide",
		    format("in permissive mode no flow is refused, so no tag is protected"));
	return sorted(review.found);
}

void warnings_add_missing_keys(struct warnings *warnings, const Citadel__Policy *policy,
			       const struct list *keys)
{
	struct review review = { .found = *warnings };

	for (size_t i = 0; i < policy->n_signers; i++) {
		const Citadel__SignerRow *row = policy->signers[i];

		if (!list_search(keys, row->key))
			add(&review, row->line, "void",
			    format("the monitor has no key '%s' yet; 'citadel key create' makes one",
				   row->key));
	}
	*warnings = sorted(review.found);
}

void warnings_drop_for_monitor(struct warnings *warnings, ProtobufCBinaryData key)
{
	AUTO_FREE char *text = key.len ? hex_text(key.data, key.len) : NULL;
	size_t kept = 0;

	for (size_t i = 0; i < warnings->count; i++) {
		struct warning warning = warnings->items[i];

		if (text && warning.unless_monitor && strcmp(warning.unless_monitor, text) == 0)
			free(warning.text);
		else
			warnings->items[kept++] = warning;
	}
	warnings->count = kept;
}

void warnings_free(struct warnings *warnings)
{
	for (size_t i = 0; i < warnings->count; i++)
		free(warnings->items[i].text);
	free(warnings->items);
}

void print_warnings(const struct warnings *warnings, const char *source)
{
	for (size_t i = 0; i < warnings->count && i < MAX_PRINTED; i++)
		say_to(stderr, "%s:%u: warning: %s", source, warnings->items[i].line,
		       warnings->items[i].text);
	if (warnings->count > MAX_PRINTED)
		complain("%zu more; 'citadel check --json' lists every warning",
			 warnings->count - MAX_PRINTED);
}

json_t *json_of_warnings(const struct warnings *warnings)
{
	json_t *array = must(json_array());

	for (size_t i = 0; i < warnings->count; i++) {
		const struct warning *warning = &warnings->items[i];

		json_array_append_new(
			array, json_pack("{sI ss so}", "line", (json_int_t)warning->line, "kind",
					 warning->kind, "message", json_of_text(warning->text)));
	}
	return array;
}
