// SPDX-License-Identifier: Apache-2.0
/* Works out who can take on a tag, and each way in which data gets past it. */
#include <stdlib.h>
#include <string.h>

#include "cli/analysis/width.h"
#include "cli/compiler/values.h"
#include "cli/flows/flows.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/syntax.h"

#define MAY_REMOVE "anywhere: may publish, relabel, drop the tag, or delegate that"
#define MAY_VOUCH "anywhere: may put the tag on any process or file of its own, or delegate that"

static int compare_creations(const void *left, const void *right)
{
	const struct creation *a = left, *b = right;
	int order = strcmp(a->family->name, b->family->name);

	return order ? order : (a->uid > b->uid) - (a->uid < b->uid);
}

int survey_creations(struct survey *survey)
{
	AUTO_RESULT struct citadel_tags *all = NULL;

	if (citadel_tag_list(&all) < 0)
		return complain_reason();
	for (const struct citadel_tag *const *next = all->tags; *next; next++) {
		const Citadel__TagRow *family = catalog_family(&survey->catalog, (*next)->name);

		/* Its creator's privileges ended with the family. */
		if (!family)
			continue;
		survey->creations =
			grow(survey->creations, survey->creation_count, sizeof(struct creation));
		survey->creations[survey->creation_count++] =
			(struct creation){ format("%s", (*next)->name), family, (*next)->uid };
	}
	if (survey->creations)
		qsort(survey->creations, survey->creation_count, sizeof(struct creation),
		      compare_creations);
	return 0;
}

void survey_free(struct survey *survey)
{
	for (size_t i = 0; i < survey->creation_count; i++)
		free(survey->creations[i].name);
	free(survey->creations);
	approvals_free(&survey->approvals);
	site_review_free(&survey->sites);
	catalog_free(&survey->catalog);
}

struct gathering {
	const struct survey *survey;
	struct tag_flows flows;
};

static struct way *add_way(struct gathering *gathering, enum role role, const char *kind,
			   const struct row *row, const char *what)
{
	struct tag_flows *flows = &gathering->flows;

	flows->ways = grow(flows->ways, flows->count, sizeof(struct way));
	flows->ways[flows->count] = (struct way){
		.role = role,
		.kind = kind,
		.who = row->who ? who_text(row->who) : NULL,
		.row = *row,
		.expired = has_ended(row, gathering->survey->now),
		.what = what,
	};
	flows->ways[flows->count].row.who = NULL;
	return &flows->ways[flows->count++];
}

static struct way *add_crossing(struct gathering *gathering, const char *kind,
				const struct row *row, const char *what)
{
	struct way *way = add_way(gathering, ROLE_CROSSING, kind, row, what);
	AUTO_FREE char *bypass = approvals_bypass(&gathering->survey->approvals, row);

	if (bypass)
		list_add(&way->warnings, bypass);
	if (!way->expired)
		judge_width(row, gathering->flows.integrity, SCRUTINY_GRAVE, &way->warnings);
	return way;
}

static void add_exception(struct gathering *gathering, const char *kind, const struct row *row)
{
	AUTO_FREE char *override = site_override(&gathering->survey->sites, row);
	struct way *way = add_crossing(gathering, kind, row, row->target);

	if (override)
		list_add(&way->warnings, override);
}

static void add_credential(struct gathering *gathering, const struct row *row)
{
	const Citadel__CredentialRow *credential = (const Citadel__CredentialRow *)row->message;
	struct way *way = add_way(gathering, ROLE_CREDENTIAL, "credential", row, row->target);

	way->secret = credential->secret;
	way->header = credential->header;
}

/* A creator holds both privileges, and one of them defeats the tag. */
static void add_creator(struct gathering *gathering, const char *kind, const struct row *row,
			const char *as_holder)
{
	add_way(gathering, ROLE_HOLDER, kind, row, as_holder);
	add_crossing(gathering, kind, row, gathering->flows.integrity ? MAY_VOUCH : MAY_REMOVE);
}

static void add_row(struct gathering *gathering, const struct row *row)
{
	bool integrity = gathering->flows.integrity;

	switch (row->effect) {
	case EFFECT_PATH:
		add_way(gathering, ROLE_FILES, "path", row, row->target);
		if (integrity)
			add_crossing(gathering, "path", row, row->target);
		break;
	case EFFECT_ADD:
		add_way(gathering, ROLE_HOLDER, "add", row,
			row->automatic ? "gets it by reading; may add it, or delegate that"
				       : "may add it, or delegate that");
		if (integrity)
			add_crossing(gathering, "add", row, MAY_VOUCH);
		break;
	case EFFECT_CREATE:
		add_creator(gathering, "create", row, "may make members, and add those");
		break;
	case EFFECT_RELEASE:
		add_exception(gathering, "release", row);
		break;
	case EFFECT_ENDORSEMENT:
		add_exception(gathering, "endorsement", row);
		break;
	case EFFECT_REMOVE:
		/* To drop an integrity tag lets nothing into it. */
		if (!integrity)
			add_crossing(gathering, "remove", row, MAY_REMOVE);
		break;
	case EFFECT_REVIEW:
		add_crossing(gathering, "review", row, "anywhere");
		break;
	case EFFECT_TRIAL:
		add_crossing(gathering, "trial", row, "anywhere: on trial, so no flow is refused");
		break;
	case EFFECT_CREDENTIAL:
		add_credential(gathering, row);
		break;
	case EFFECT_SIGN:
		/* A signature goes back to the process that asked, so this is no way out. */
		break;
	case EFFECT_CONFLICT:
		add_way(gathering, ROLE_CONFLICT, "conflict", row, row->target);
		break;
	}
}

static void add_rows(struct gathering *gathering, const char *tag, bool with_create)
{
	struct row_range rows =
		catalog_rows(&gathering->survey->catalog, tag, EFFECT_PATH, EFFECT_CONFLICT);

	for (const struct row *row = rows.first; row < rows.end; row++)
		if (with_create || row->effect != EFFECT_CREATE)
			add_row(gathering, row);
}

/* Of `member`; or, if that is NULL, of any tag in the family. Returns whether there was one. */
static bool add_creators(struct gathering *gathering, const Citadel__TagRow *family,
			 const char *member)
{
	const struct survey *survey = gathering->survey;
	const struct creation key = { .family = family }, *last = NULL;
	size_t at = 0;

	for (size_t end = survey->creation_count; at < end;) {
		size_t middle = at + (end - at) / 2;

		if (compare_creations(&survey->creations[middle], &key) < 0)
			at = middle + 1;
		else
			end = middle;
	}
	for (; at < survey->creation_count && survey->creations[at].family == family; at++) {
		const struct creation *made = &survey->creations[at];
		Citadel__Who who = CITADEL__WHO__INIT;
		struct row row = { .tag = gathering->flows.name,
				   .effect = EFFECT_CREATE,
				   .who = &who,
				   .target = "",
				   .program = "",
				   .because = "" };

		if ((member && strcmp(made->name, member) != 0) || (last && last->uid == made->uid))
			continue;
		last = made;
		who.kind = CITADEL__WHO_KIND__WHO_KIND_USER;
		who.id = made->uid;
		who.name = (char *)user_name(made->uid);
		add_creator(gathering, "creator", &row,
			    member ? "made it, and may add it"
				   : "has made members, and may add those");
	}
	return last;
}

/* Could a holder of `create` be the member's creator? If the real one is known, adds that. */
static bool may_be_made(struct gathering *gathering)
{
	const struct tag_flows *flows = &gathering->flows;
	struct row_range paths =
		catalog_rows(&gathering->survey->catalog, flows->name, EFFECT_PATH, EFFECT_PATH);

	return !flows->declared && paths.first == paths.end &&
	       !add_creators(gathering, flows->family, flows->name);
}

static void add_permissive(struct gathering *gathering, const Citadel__SettingRow *setting)
{
	const struct row row = { .tag = gathering->flows.name,
				 .line = setting->line,
				 .because = setting->because,
				 .target = "",
				 .program = "" };

	add_way(gathering, ROLE_CROSSING, "permissive", &row, "anywhere: no flow is refused")->who =
		format("anyone");
}

struct tag_flows flows_of(const struct survey *survey, const char *name, bool whole)
{
	const struct catalog *catalog = &survey->catalog;
	const Citadel__SettingRow *permissive = permissive_row(catalog->policy);
	struct gathering gathering = { survey,
				       { .name = name,
					 .integrity = catalog_is_integrity(catalog, name),
					 .declared = catalog_tag(catalog, name),
					 .family = catalog_family(catalog, name) } };
	struct tag_flows *flows = &gathering.flows;

	flows->see_family = flows->family && !whole;
	if (permissive)
		add_permissive(&gathering, permissive);
	add_rows(&gathering, name, true);
	if (policy_is_family(name))
		add_creators(&gathering, flows->declared, NULL);
	else if (flows->family && whole)
		add_rows(&gathering, flows->family->name, may_be_made(&gathering));
	return *flows;
}

static bool counts_under(const struct catalog *catalog, const char *tag, const struct list *tags)
{
	if (!*tag || list_search(tags, tag))
		return true;
	for (size_t i = 0; policy_is_family(tag) && i < tags->count; i++)
		if (catalog_family(catalog, tags->items[i]) == catalog_tag(catalog, tag))
			return true;
	return false;
}

struct tag_flows signers_of(const struct survey *survey, const struct list *tags)
{
	const struct catalog *catalog = &survey->catalog;
	struct gathering gathering = { survey, { .name = "" } };

	for (size_t i = 0; i < catalog->row_count; i++) {
		const struct row *row = &catalog->rows[i];
		struct way *way;

		if (row->effect != EFFECT_SIGN || !counts_under(catalog, row->tag, tags))
			continue;
		way = add_way(&gathering, ROLE_HOLDER, "sign", row, row->target);
		if (!way->expired)
			judge_width(row, false, SCRUTINY_GRAVE, &way->warnings);
	}
	return gathering.flows;
}

void flows_free(struct tag_flows *flows)
{
	for (size_t i = 0; i < flows->count; i++) {
		free(flows->ways[i].who);
		list_free(&flows->ways[i].warnings);
	}
	free(flows->ways);
}
