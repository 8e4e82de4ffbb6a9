// SPDX-License-Identifier: Apache-2.0
#include "cli/analysis/peers.h"

#include <string.h>

#include "cli/util/memory.h"
#include "common/rows/syntax.h"

const char *peer_named_by(const char *destination)
{
	size_t length = strlen(POLICY_PEER_PREFIX);

	return strncmp(destination, POLICY_PEER_PREFIX, length) == 0 ? destination + length : NULL;
}

static char *use_of(const char *tag, const char *target)
{
	return format("%s\n%s", tag, target);
}

static void note_use(struct peer_review *review, const struct row *row)
{
	AUTO_FREE char *use = use_of(row->tag, row->target);

	json_object_set_new_nocheck(review->used, row->target, json_true());
	json_object_set_new_nocheck(review->used, use, json_true());
}

static void note_pair(struct peer_review *review, const char *secrecy, const char *integrity)
{
	json_t *partners = json_object_get(review->partners, secrecy);

	if (!partners)
		json_object_set_new_nocheck(review->partners, secrecy,
					    partners = must(json_object()));
	if (json_object_size(partners) < POLICY_MAX_LABEL_TAGS)
		json_object_set_new_nocheck(partners, integrity, json_true());
}

/* The pairs among the label's other tags are those of an outer path. */
static void note_partners(struct peer_review *review, const struct stamp *label)
{
	const char *tag = label->row->tag;
	bool integrity = catalog_is_integrity(review->catalog, tag);

	for (const struct stamp *at = label->outer; at; at = at->outer)
		if (catalog_is_integrity(review->catalog, at->row->tag) != integrity)
			note_pair(review, integrity ? at->row->tag : tag,
				  integrity ? tag : at->row->tag);
}

struct peer_review peer_review_of(const struct catalog *catalog)
{
	struct peer_review review = { catalog, must(json_object()), must(json_object()) };

	if (!catalog->policy->n_peers)
		return review;
	for (const struct row *row = catalog->rows; row < catalog->rows + catalog->row_count; row++)
		if (is_exception(row) && !*row->program &&
		    (peer_named_by(row->target) || strcmp(row->target, "anywhere") == 0))
			note_use(&review, row);
	for (size_t i = 0; i < catalog->policy->n_paths; i++)
		note_partners(&review, catalog->paths[i].label);
	return review;
}

void peer_review_free(struct peer_review *review)
{
	json_decref(review->used);
	json_decref(review->partners);
}

char *peer_why_unused(const struct peer_review *review, const Citadel__PeerRow *row)
{
	AUTO_FREE char *target = format(POLICY_PEER_PREFIX "%s", row->name);

	if (json_object_get(review->used, target) || json_object_get(review->used, "anywhere"))
		return NULL;
	return format("no release or endorsement names %s, so nothing is linked to it; "
		      "that is right if it is the host that gets this policy",
		      target);
}

static bool has_row(const struct peer_review *review, const char *tag, const char *target)
{
	AUTO_FREE char *named = use_of(tag, target), *wide = use_of(tag, "anywhere");

	return json_object_get(review->used, named) || json_object_get(review->used, wide);
}

static bool is_covered(const struct peer_review *review, const char *tag, const char *target)
{
	const Citadel__TagRow *family = catalog_family(review->catalog, tag);

	return has_row(review, tag, target) || (family && catalog_tag(review->catalog, tag) &&
						has_row(review, family->name, target));
}

char *peer_why_partial(const struct peer_review *review, const struct row *row)
{
	json_t *partners = json_object_get(review->partners, row->tag);
	struct row_range makers;

	if (!is_exception(row) || !peer_named_by(row->target))
		return NULL;
	makers = catalog_rows(review->catalog, row->tag, EFFECT_CREATE, EFFECT_CREATE);
	if (makers.first < makers.end)
		return format("for a peer, a row on %s covers only the members that are in tags; "
			      "one that is made at run time needs a row of its own",
			      row->tag);
	for (void *at = json_object_iter(partners); at; at = json_object_iter_next(partners, at))
		if (!is_covered(review, json_object_iter_key(at), row->target))
			return format("some files have both %s and %s, and a run with both is not "
				      "linked until %s has an endorsement from %s",
				      row->tag, json_object_iter_key(at), json_object_iter_key(at),
				      row->target);
	return NULL;
}
