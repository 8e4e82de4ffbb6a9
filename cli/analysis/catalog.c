// SPDX-License-Identifier: Apache-2.0
#include "cli/analysis/catalog.h"

#include <stdlib.h>
#include <string.h>

#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/syntax.h"
#include "common/util/text.h"

static int compare_tags(const void *a, const void *b)
{
	return strcmp((*(const Citadel__TagRow *const *)a)->name,
		      (*(const Citadel__TagRow *const *)b)->name);
}

static int compare_lines(uint32_t a, uint32_t b)
{
	return (a > b) - (a < b);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	int order = strcmp(a->tag, b->tag);

	if (!order)
		order = (int)a->effect - (int)b->effect;
	if (!order)
		order = strcmp(a->target, b->target);
	return order ? order : compare_lines(a->line, b->line);
}

static int compare_paths(const void *left, const void *right)
{
	const Citadel__PathRow *a = ((const struct labelled_path *)left)->stamp.row;
	const Citadel__PathRow *b = ((const struct labelled_path *)right)->stamp.row;
	int order = strcmp(a->path, b->path);

	return order ? order : compare_lines(a->line, b->line);
}

#define ROW(source, name, kind, object)                                              \
	.tag = (name), .effect = (kind), .target = (object), .line = (source)->line, \
	.because = (source)->because, .message = &(source)->base
#define HOLDER(source) .who = (source)->who, .program = (source)->program, .until = (source)->until

static struct row row_of_grant(const Citadel__GrantRow *row)
{
	enum effect effect = EFFECT_CREATE;

	if (strcmp(row->privilege, "add") == 0)
		effect = EFFECT_ADD;
	if (strcmp(row->privilege, "remove") == 0)
		effect = EFFECT_REMOVE;
	return (struct row){ ROW(row, row->tag, effect, ""), HOLDER(row),
			     .automatic = row->automatic };
}

static struct row row_of_exception(const Citadel__ExceptionRow *row, enum effect effect)
{
	return (struct row){ ROW(row, row->tag, effect, row->destination), HOLDER(row) };
}

static void list_rows(struct catalog *catalog)
{
	const Citadel__Policy *policy = catalog->policy;
	size_t most = policy->n_paths + policy->n_grants + policy->n_releases +
		      policy->n_endorsements + policy->n_trials + policy->n_credentials +
		      policy->n_reviews + policy->n_signers + 2 * policy->n_conflicts;
	struct row *next = catalog->rows = must(calloc(most + 1, sizeof(*next)));

	for (size_t i = 0; i < policy->n_paths; i++) {
		const Citadel__PathRow *row = policy->paths[i];

		*next++ = (struct row){ ROW(row, row->tag, EFFECT_PATH, row->path), .program = "" };
	}
	for (size_t i = 0; i < policy->n_grants; i++)
		*next++ = row_of_grant(policy->grants[i]);
	for (size_t i = 0; i < policy->n_releases; i++)
		*next++ = row_of_exception(policy->releases[i], EFFECT_RELEASE);
	for (size_t i = 0; i < policy->n_endorsements; i++)
		*next++ = row_of_exception(policy->endorsements[i], EFFECT_ENDORSEMENT);
	for (size_t i = 0; i < policy->n_reviews; i++) {
		const Citadel__ReviewRow *row = policy->reviews[i];

		*next++ = (struct row){ ROW(row, row->tag, EFFECT_REVIEW, ""), .who = row->who,
					.program = "",
					.approvals = (uint32_t)strtoul(row->approvals, NULL, 10) };
	}
	for (size_t i = 0; i < policy->n_trials; i++) {
		const Citadel__TrialRow *row = policy->trials[i];

		*next++ = (struct row){ ROW(row, row->tag, EFFECT_TRIAL, ""), .who = row->who,
					.program = "", .until = row->until };
	}
	for (size_t i = 0; i < policy->n_credentials; i++) {
		const Citadel__CredentialRow *row = policy->credentials[i];

		*next++ = (struct row){ ROW(row, row->tag, EFFECT_CREDENTIAL, row->destination),
					HOLDER(row) };
	}
	for (size_t i = 0; i < policy->n_signers; i++) {
		const Citadel__SignerRow *row = policy->signers[i];

		*next++ = (struct row){ ROW(row, row->tag, EFFECT_SIGN, row->key), HOLDER(row) };
	}
	for (size_t i = 0; i < policy->n_conflicts; i++) {
		const Citadel__ConflictRow *row = policy->conflicts[i];

		*next++ = (struct row){ ROW(row, row->tag, EFFECT_CONFLICT, row->other),
					.program = "" };
		if (strcmp(row->tag, row->other) != 0)
			*next++ = (struct row){ ROW(row, row->other, EFFECT_CONFLICT, row->tag),
						.program = "" };
	}
	catalog->row_count = (size_t)(next - catalog->rows);
	qsort(catalog->rows, catalog->row_count, sizeof(*next), compare_rows);
}

/* The last of the first `count` rows whose path is the first `length` bytes of `path`, or NULL. */
static const struct labelled_path *find_path(const struct catalog *catalog, size_t count,
					     const char *path, size_t length)
{
	const struct labelled_path *found = NULL;

	for (size_t low = 0, high = count; low < high;) {
		size_t middle = low + (high - low) / 2;
		const char *other = catalog->paths[middle].stamp.row->path;
		int order = strncmp(other, path, length);

		if (order > 0 || (order == 0 && other[length])) {
			high = middle;
			continue;
		}
		low = middle + 1;
		if (order == 0)
			found = &catalog->paths[middle];
	}
	return found;
}

static const struct stamp *label_among(const struct catalog *catalog, size_t count,
				       const char *path)
{
	for (size_t length = strlen(path); length; length--) {
		const struct labelled_path *found =
			length == 1 || !path[length] || path[length] == '/'
				? find_path(catalog, count, path, length)
				: NULL;

		if (found)
			return found->label;
	}
	return NULL;
}

/* A directory sorts before all that is in it, so its label is known by the time that is needed. */
static void list_paths(struct catalog *catalog)
{
	size_t count = catalog->policy->n_paths;

	catalog->paths = must(calloc(count + 1, sizeof(*catalog->paths)));
	for (size_t i = 0; i < count; i++)
		catalog->paths[i].stamp.row = catalog->policy->paths[i];
	qsort(catalog->paths, count, sizeof(*catalog->paths), compare_paths);
	for (size_t i = 0; i < count; i++) {
		struct stamp *stamp = &catalog->paths[i].stamp;
		const struct stamp *outer = label_among(catalog, i, stamp->row->path);
		bool adds = !outer || outer->count <= POLICY_MAX_LABEL_TAGS;

		for (const struct stamp *at = outer; adds && at; at = at->outer)
			adds = strcmp(at->row->tag, stamp->row->tag) != 0;
		stamp->outer = outer;
		stamp->count = outer ? outer->count + 1 : 1;
		catalog->paths[i].label = adds ? stamp : outer;
	}
}

struct catalog catalog_of(const Citadel__Policy *policy)
{
	struct catalog catalog = { .policy = policy,
				   .tags = must(calloc(policy->n_tags + 1, sizeof(void *))) };

	for (size_t i = 0; i < policy->n_tags; i++)
		catalog.tags[i] = policy->tags[i];
	qsort(catalog.tags, policy->n_tags, sizeof(void *), compare_tags);
	list_rows(&catalog);
	list_paths(&catalog);
	return catalog;
}

void catalog_free(struct catalog *catalog)
{
	free(catalog->tags);
	free(catalog->rows);
	free(catalog->paths);
}

const Citadel__TagRow *catalog_tag(const struct catalog *catalog, const char *name)
{
	const Citadel__TagRow *key = &(Citadel__TagRow){ .name = (char *)name };
	const Citadel__TagRow **found =
		bsearch(&key, catalog->tags, catalog->policy->n_tags, sizeof(void *), compare_tags);

	return found ? *found : NULL;
}

const Citadel__TagRow *catalog_family(const struct catalog *catalog, const char *name)
{
	char family[POLICY_MAX_TAG_NAME + 1];

	return policy_family_of(name, family) ? catalog_tag(catalog, family) : NULL;
}

const Citadel__TagRow *catalog_declaration(const struct catalog *catalog, const char *name)
{
	const Citadel__TagRow *tag = catalog_tag(catalog, name);

	return tag ? tag : catalog_family(catalog, name);
}

bool catalog_is_integrity(const struct catalog *catalog, const char *name)
{
	const Citadel__TagRow *tag = catalog_declaration(catalog, name);

	return tag && strcmp(tag->kind, "integrity") == 0;
}

char *catalog_unknown_tag(const struct catalog *catalog, const char *name)
{
	struct text_nearest nearest = { .word = name };
	AUTO_FREE char *hint = NULL;

	for (size_t i = 0; i < catalog->policy->n_tags; i++)
		text_nearest_offer(&nearest, catalog->tags[i]->name);
	hint = hint_text(nearest.best);
	return format("the policy has no tag '%s'%s", name, hint);
}

static const struct row *first_from(const struct catalog *catalog, const char *tag,
				    enum effect effect, const char *target)
{
	const struct row key = { .tag = tag, .effect = effect, .target = target };
	size_t low = 0;

	for (size_t high = catalog->row_count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (compare_rows(&catalog->rows[middle], &key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return &catalog->rows[low];
}

struct row_range catalog_rows(const struct catalog *catalog, const char *tag, enum effect first,
			      enum effect last)
{
	return (struct row_range){ first_from(catalog, tag, first, ""),
				   first_from(catalog, tag, last + 1, "") };
}

const struct row *catalog_conflict(const struct catalog *catalog, const char *one,
				   const char *other)
{
	const Citadel__TagRow *families[2];

	if (!catalog->policy->n_conflicts || strcmp(one, other) == 0)
		return NULL;
	families[0] = catalog_family(catalog, one);
	families[1] = catalog_family(catalog, other);
	for (int i = 0; i < 4; i++) {
		const char *tag = i & 1 && families[0] ? families[0]->name : one;
		const char *target = i & 2 && families[1] ? families[1]->name : other;
		const struct row *row = first_from(catalog, tag, EFFECT_CONFLICT, target);

		if (row->effect == EFFECT_CONFLICT && strcmp(row->tag, tag) == 0 &&
		    strcmp(row->target, target) == 0)
			return row;
	}
	return NULL;
}

const struct row *catalog_review(const struct catalog *catalog, const char *tag)
{
	struct row_range rows = catalog_rows(catalog, tag, EFFECT_REVIEW, EFFECT_REVIEW);
	const Citadel__TagRow *family = catalog_family(catalog, tag);

	if (rows.first == rows.end && family)
		rows = catalog_rows(catalog, family->name, EFFECT_REVIEW, EFFECT_REVIEW);
	return rows.first < rows.end ? rows.first : NULL;
}

const struct stamp *catalog_label(const struct catalog *catalog, const char *path)
{
	return label_among(catalog, catalog->policy->n_paths, path);
}

bool is_exception(const struct row *row)
{
	return row->effect == EFFECT_RELEASE || row->effect == EFFECT_ENDORSEMENT;
}

bool is_backup(const struct row *row)
{
	return row->effect == EFFECT_RELEASE && strcmp(row->target, "backup") == 0;
}

bool has_ended(const struct row *row, uint64_t now)
{
	return row->until && row->until <= now;
}

const Citadel__SettingRow *permissive_row(const Citadel__Policy *policy)
{
	for (size_t i = 0; i < policy->n_settings; i++)
		if (strcmp(policy->settings[i]->name, "mode") == 0 &&
		    strcmp(policy->settings[i]->value, "permissive") == 0)
			return policy->settings[i];
	return NULL;
}
