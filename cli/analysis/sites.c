// SPDX-License-Identifier: Apache-2.0
#include "cli/analysis/sites.h"

#include <stdlib.h>
#include <string.h>

#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/site.h"
#include "common/rows/syntax.h"

/* Of the rows for one tag or family at one host and port, how many each row is compared with. */
#define MAX_COMPARED 256

struct site_finding {
	/* For a `host:` row. */
	const struct row *overridden;
	/* For a row of credentials: another row may let its requests through. */
	bool reachable;
};

/* For a trial or `anywhere`, the site has no name. */
struct party {
	const struct row *row;
	struct policy_site site;
};

static bool party_of(const struct row *row, uint64_t now, struct party *party)
{
	struct problem problem;

	party->row = row;
	party->site.name[0] = '\0';
	party->site.port = 0;
	if (has_ended(row, now) || !row->who || row->effect == EFFECT_SIGN)
		return false;
	if (row->effect == EFFECT_TRIAL || strcmp(row->target, "anywhere") == 0)
		return true;
	return policy_looks_like_site(row->target) &&
	       policy_parse_site(row->target, &party->site, &problem);
}

static char *key_of(const struct catalog *catalog, const char *tag, const char *name, uint16_t port)
{
	const Citadel__TagRow *family = catalog_family(catalog, tag);

	return format("%s %u %s", name, port, family ? family->name : tag);
}

/* Could both count for one process? They are for one tag, or within one family. */
static bool may_meet(const struct row *a, const struct row *b)
{
	bool users = a->who->kind == CITADEL__WHO_KIND__WHO_KIND_USER &&
		     b->who->kind == CITADEL__WHO_KIND__WHO_KIND_USER;

	return (!users || a->who->id == b->who->id) &&
	       (!*a->program || !*b->program || strcmp(a->program, b->program) == 0) &&
	       (strcmp(a->tag, b->tag) == 0 || policy_is_family(a->tag) ||
		policy_is_family(b->tag));
}

/* Both are `https://`, at one host and port. */
static bool share_a_request(const struct policy_site *a, const struct policy_site *b)
{
	struct policy_site request = *b;

	if (strlen(a->path) > strlen(b->path))
		memcpy(request.path, a->path, sizeof(request.path));
	for (unsigned int method = 1; method <= POLICY_OTHER_METHOD; method <<= 1) {
		request.methods = (uint8_t)method;
		if (policy_site_covers(a, &request) && policy_site_covers(b, &request))
			return true;
	}
	return false;
}

/* What `other` means for `one`. */
static void relate(struct site_review *review, const struct party *one, const struct party *other)
{
	struct site_finding *finding = &review->findings[one->row - review->catalog->rows];
	const struct policy_site *ours = &one->site, *theirs = &other->site;

	if (one->row->effect == EFFECT_CREDENTIAL)
		finding->reachable |=
			other->row->effect != EFFECT_CREDENTIAL &&
			(!*theirs->name || !*theirs->path || share_a_request(theirs, ours));
	else if (*ours->name && !*ours->path && *theirs->name && *theirs->path &&
		 !finding->overridden)
		finding->overridden = other->row;
}

/* Two of these never bear on each other, and a policy may have very many. */
static bool allows_requests(const struct row *row)
{
	return is_exception(row) && policy_names_requests(row->target);
}

static void relate_to_group(struct site_review *review, const json_t *groups,
			    const struct party *one, const char *name)
{
	const struct catalog *catalog = review->catalog;
	AUTO_FREE char *key = key_of(catalog, one->row->tag, name, *name ? one->site.port : 0);
	const json_t *group = json_object_get(groups, key);
	struct party other;

	/* A row that was not compared may be the one. */
	if (json_array_size(group) > MAX_COMPARED)
		review->findings[one->row - catalog->rows].reachable = true;
	for (size_t i = 0; i < json_array_size(group) && i < MAX_COMPARED; i++) {
		const struct row *row =
			&catalog->rows[json_integer_value(json_array_get(group, i))];

		if (allows_requests(one->row) && allows_requests(row))
			continue;
		if (may_meet(one->row, row) && party_of(row, review->now, &other)) {
			relate(review, one, &other);
			relate(review, &other, one);
		}
	}
}

/* With the rows for any name, for its own, and for each wildcard that covers it. */
static void relate_to_groups(struct site_review *review, const json_t *groups,
			     const struct party *one)
{
	relate_to_group(review, groups, one, "");
	relate_to_group(review, groups, one, one->site.name);
	for (const char *dot = strchr(one->site.name, '.'); dot; dot = strchr(dot + 1, '.')) {
		AUTO_FREE char *wildcard = format("*%s", dot);

		relate_to_group(review, groups, one, wildcard);
	}
}

struct site_review site_review_of(const struct catalog *catalog, uint64_t now)
{
	struct site_review review = {
		catalog, now, must(calloc(catalog->row_count + 1, sizeof(*review.findings)))
	};
	/* The indexes of the rows, by key_of(). */
	AUTO_JSON json_t *groups = must(json_object());
	struct party party;

	for (size_t i = 0; i < catalog->row_count; i++) {
		AUTO_FREE char *key = NULL;

		if (!party_of(&catalog->rows[i], now, &party))
			continue;
		key = key_of(catalog, party.row->tag, party.site.name, party.site.port);
		if (!json_object_get(groups, key))
			json_object_set_new_nocheck(groups, key, json_array());
		json_array_append_new(json_object_get(groups, key), json_integer((json_int_t)i));
	}
	for (size_t i = 0; i < catalog->row_count; i++)
		if (party_of(&catalog->rows[i], now, &party) && *party.site.name)
			relate_to_groups(&review, groups, &party);
	return review;
}

void site_review_free(struct site_review *review)
{
	free(review->findings);
}

char *site_override(const struct site_review *review, const struct row *row)
{
	const struct row *other = review->findings[row - review->catalog->rows].overridden;
	AUTO_FREE char *line = other && other->line ? format(" (line %u)", other->line) : NULL;

	if (!other)
		return NULL;
	return format(
		"this row wins over '%s'%s: any request can go there, and no credentials are set",
		other->target, line ? line : "");
}

char *site_why_void(const struct site_review *review, const struct row *row)
{
	const struct catalog *catalog = review->catalog;
	struct party party;

	if (!party_of(row, review->now, &party))
		return NULL;
	if (strcmp(party.site.name, "localhost") == 0)
		return format("this row can never match: localhost is an isolated run's own "
			      "loopback; for this machine's, write 'connect:127.0.0.1:%u'",
			      party.site.port);
	if (row->effect != EFFECT_CREDENTIAL || review->findings[row - catalog->rows].reachable ||
	    permissive_row(catalog->policy))
		return NULL;
	return format("this row can never match: no %s of %s covers %s, and credentials allow "
		      "nothing by themselves",
		      catalog_is_integrity(catalog, row->tag) ? "endorsement" : "release", row->tag,
		      row->target);
}
