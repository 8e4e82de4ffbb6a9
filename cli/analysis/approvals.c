// SPDX-License-Identifier: Apache-2.0
#include "cli/analysis/approvals.h"

#include <string.h>

#include "cli/compiler/values.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/syntax.h"

#define WHO(name) CITADEL__WHO_KIND__WHO_KIND_##name

/* With a tag, each names a set of texts. */
enum fact {
	/* Who may take the tag on, and who may be shown its data. */
	FACT_ADD,
	FACT_SEE,
	/* The same for some member of this family. */
	FACT_MEMBER_ADD,
	FACT_MEMBER_SEE,
	/* The family's members that have rows of `reviews`. */
	FACT_REVIEWED,
	/* The numbers of approvals that the family's `user:` rows reach with those of a member. */
	FACT_COMPLETED,
	/* This plus a number: the users whose rows ask for so many, up to that many. */
	FACT_USERS,
};

/* In a set of holders, beside the users' numbers. No policy says who is in a group. */
#define SOMEONE "someone"
#define MANY "many"

static json_t *find(const struct approvals *approvals, unsigned int fact, const char *tag)
{
	AUTO_FREE char *key = format("%u %s", fact, tag);

	return json_object_get(approvals->facts, key);
}

static void note(struct approvals *approvals, unsigned int fact, const char *tag, const char *item)
{
	AUTO_FREE char *key = format("%u %s", fact, tag);

	if (!json_object_get(approvals->facts, key))
		json_object_set_new_nocheck(approvals->facts, key, must(json_object()));
	json_object_set_new_nocheck(json_object_get(approvals->facts, key), item, json_true());
}

/* "" for a tag that is in none, and for a family. */
static const char *family_of(const struct approvals *approvals, const char *tag)
{
	const Citadel__TagRow *family = catalog_family(approvals->catalog, tag);

	return family && !policy_is_family(tag) ? family->name : "";
}

static bool is_user(const struct row *row)
{
	return row->who->kind == WHO(USER);
}

static bool shows_data(const struct row *row)
{
	return row->effect == EFFECT_REMOVE ||
	       (row->effect == EFFECT_RELEASE &&
		contains((const char *[]){ "terminal", "output", "anywhere", NULL }, row->target));
}

static void note_holder(struct approvals *approvals, enum fact fact, const char *tag,
			const struct row *row)
{
	AUTO_FREE char *user = format("%u", row->who->id);

	if (!*tag || row->who->kind == WHO(KEY))
		return;
	note(approvals, fact, tag, SOMEONE);
	note(approvals, fact, tag, is_user(row) ? user : MANY);
}

static void note_row(struct approvals *approvals, const struct row *row)
{
	const char *family = family_of(approvals, row->tag);
	AUTO_FREE char *user = NULL;

	if (row->effect == EFFECT_ADD) {
		note_holder(approvals, FACT_ADD, row->tag, row);
		note_holder(approvals, FACT_MEMBER_ADD, family, row);
	} else if (shows_data(row)) {
		note_holder(approvals, FACT_SEE, row->tag, row);
		note_holder(approvals, FACT_MEMBER_SEE, family, row);
	}
	if (row->effect != EFFECT_REVIEW)
		return;
	if (*family)
		note(approvals, FACT_REVIEWED, family, row->tag);
	user = format("%u", row->who->id);
	if (is_user(row) && json_object_size(find(approvals, FACT_USERS + row->approvals,
						  row->tag)) < row->approvals)
		note(approvals, FACT_USERS + row->approvals, row->tag, user);
}

/* How many users count together with that of @row, as far as that is too few. */
static size_t count_users(const struct approvals *approvals, const struct row *row)
{
	unsigned int fact = FACT_USERS + row->approvals;
	json_t *own = find(approvals, fact, row->tag);
	const json_t *inherited = find(approvals, fact, family_of(approvals, row->tag));
	size_t count = json_object_size(inherited);

	for (void *at = json_object_iter(own); at; at = json_object_iter_next(own, at))
		count += !json_object_get(inherited, json_object_iter_key(at));
	return count;
}

static void note_completion(struct approvals *approvals, const struct row *row)
{
	const char *family = family_of(approvals, row->tag);
	AUTO_FREE char *number = format("%u", row->approvals);

	if (*family && count_users(approvals, row) >= row->approvals)
		note(approvals, FACT_COMPLETED, family, number);
}

struct approvals approvals_of(const struct catalog *catalog, uint64_t now)
{
	struct approvals approvals = { catalog, now, must(json_object()) };
	size_t count = catalog->policy->n_reviews ? catalog->row_count : 0;

	for (size_t i = 0; i < count; i++)
		if (!has_ended(&catalog->rows[i], now))
			note_row(&approvals, &catalog->rows[i]);
	for (size_t i = 0; i < count; i++)
		if (catalog->rows[i].effect == EFFECT_REVIEW && is_user(&catalog->rows[i]))
			note_completion(&approvals, &catalog->rows[i]);
	return approvals;
}

void approvals_free(struct approvals *approvals)
{
	json_decref(approvals->facts);
}

/* How the row gets data out, or NULL if that is not in a way which makes it public. */
static const char *way_round(const struct catalog *catalog, const struct row *row)
{
	static const char directory[] = "directory:";

	if (row->effect == EFFECT_REMOVE)
		return "whoever has 'remove' can publish alone";
	if (row->effect == EFFECT_CREATE)
		return "whoever makes a member has 'remove' on it, and can publish alone";
	if (row->effect != EFFECT_RELEASE)
		return NULL;
	if (strcmp(row->target, "output") == 0)
		return "'output' can be redirected to a public file, which 'terminal' cannot";
	if (strcmp(row->target, "anywhere") == 0)
		return "'anywhere' covers public files";
	if (strncmp(row->target, directory, strlen(directory)) != 0)
		return NULL;
	for (const struct stamp *at = catalog_label(catalog, row->target + strlen(directory)); at;
	     at = at->outer)
		if (strcmp(at->row->tag, row->tag) == 0)
			return NULL;
	return "what is written in that directory lacks the tag";
}

char *approvals_bypass(const struct approvals *approvals, const struct row *row)
{
	const struct catalog *catalog = approvals->catalog;
	const char *tag = row->tag, *how;

	if (!catalog->policy->n_reviews || has_ended(row, approvals->now))
		return NULL;
	if (!catalog_review(catalog, tag)) {
		/* A member that a row names is made by `apply`, so `create` gives no hold on it. */
		void *member = json_object_iter(find(approvals, FACT_REVIEWED, tag));

		if (!member || row->effect == EFFECT_CREATE)
			return NULL;
		tag = json_object_iter_key(member);
	}
	how = way_round(catalog, row);
	return how ? format("this row goes round the review of %s: %s", tag, how) : NULL;
}

static bool may_name(const json_t *holders, const struct row *review)
{
	AUTO_FREE char *user = format("%u", review->who->id);

	return json_object_get(holders, is_user(review) ? user : SOMEONE) ||
	       json_object_get(holders, MANY);
}

static bool may_hold(const struct approvals *approvals, const struct row *review, enum fact own,
		     enum fact members)
{
	return may_name(find(approvals, own, review->tag), review) ||
	       may_name(find(approvals, own, family_of(approvals, review->tag)), review) ||
	       may_name(find(approvals, members, review->tag), review);
}

void approvals_why_void(const struct approvals *approvals, const struct row *row,
			struct list *causes)
{
	AUTO_FREE char *number = NULL, *who = NULL;
	size_t users;

	if (row->effect != EFFECT_REVIEW)
		return;
	number = format("%u", row->approvals);
	who = who_text(row->who);
	users = count_users(approvals, row);
	if (is_user(row) && users < row->approvals &&
	    !json_object_get(find(approvals, FACT_COMPLETED, row->tag), number))
		list_addf(causes,
			  "this row can never be met: the user: rows that ask for %u approvals of "
			  "%s name only %zu user%s",
			  row->approvals, row->tag, users, plural(users));
	if (!may_hold(approvals, row, FACT_ADD, FACT_MEMBER_ADD))
		list_addf(causes,
			  "%s cannot see what there is to review: no grant lets them add %s", who,
			  row->tag);
	else if (!may_hold(approvals, row, FACT_SEE, FACT_MEMBER_SEE))
		list_addf(causes,
			  "%s cannot see what there is to review: no release lets %s out to their "
			  "'terminal'",
			  who, row->tag);
}
