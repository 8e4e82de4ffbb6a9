/* SPDX-License-Identifier: Apache-2.0 */
/* A policy's checked rows, sorted so that each question about them is a search. */
#ifndef CITADEL_CLI_ANALYSIS_CATALOG_H
#define CITADEL_CLI_ANALYSIS_CATALOG_H

#include <stdbool.h>

#include "bundle.pb-c.h"
#include "common/rows/limits.h"

/* What a row gives. A tag's rows are sorted in this order. */
enum effect {
	EFFECT_PATH,
	EFFECT_ADD,
	EFFECT_CREATE,
	EFFECT_RELEASE,
	EFFECT_ENDORSEMENT,
	EFFECT_REMOVE,
	EFFECT_REVIEW,
	EFFECT_TRIAL,
	EFFECT_CREDENTIAL,
	EFFECT_SIGN,
	EFFECT_CONFLICT,
};

/* A row that gives a tag some effect. A conflict is listed under both of its tags. */
struct row {
	/* "" in a row of `signers` that names none. */
	const char *tag;
	enum effect effect;
	uint32_t line;
	const char *because;
	/* The path, destination, source, key or other tag; "" in a grant, a review or a trial. */
	const char *target;
	/* NULL in `paths` and `conflicts`. */
	const Citadel__Who *who;
	const char *program;
	uint64_t until;
	bool automatic;
	/* Of a review. */
	uint32_t approvals;
	const ProtobufCMessage *message;
};

/* One tag of the label that `paths` gives a file. */
struct stamp {
	const Citadel__PathRow *row;
	/* The label's other tags, which are all different, and how many it has with this one. */
	const struct stamp *outer;
	size_t count;
};

struct catalog {
	const Citadel__Policy *policy;
	/* By name. */
	const Citadel__TagRow **tags;
	/* By tag, effect, target and line. */
	struct row *rows;
	size_t row_count;
	/* By path. Beside each is the label of its file, as far as this row. */
	struct labelled_path {
		struct stamp stamp;
		const struct stamp *label;
	} * paths;
};

/* It points into `policy`. */
struct catalog catalog_of(const Citadel__Policy *policy);
void catalog_free(struct catalog *catalog);

#define AUTO_CATALOG __attribute__((cleanup(catalog_free)))

/* These give NULL if there is none: the tag's own row, its family's, and the first of the two. */
const Citadel__TagRow *catalog_tag(const struct catalog *catalog, const char *name);
const Citadel__TagRow *catalog_family(const struct catalog *catalog, const char *name);
const Citadel__TagRow *catalog_declaration(const struct catalog *catalog, const char *name);
bool catalog_is_integrity(const struct catalog *catalog, const char *name);
/* Says that the policy has no such tag, and which was meant. */
char *catalog_unknown_tag(const struct catalog *catalog, const char *name);

struct row_range {
	const struct row *first, *end;
};

/* The rows that name this very tag, with an effect from `first` to `last`. */
struct row_range catalog_rows(const struct catalog *catalog, const char *tag, enum effect first,
			      enum effect last);
/* The row, on the tags or their families, that keeps them out of one label; or NULL. */
const struct row *catalog_conflict(const struct catalog *catalog, const char *one,
				   const char *other);
/* The first row of `reviews` for the tag, or else for its family; or NULL. */
const struct row *catalog_review(const struct catalog *catalog, const char *tag);
/* NULL if it is unlabelled. It stops one tag past POLICY_MAX_LABEL_TAGS. */
const struct stamp *catalog_label(const struct catalog *catalog, const char *path);

/* Is it a release or an endorsement? */
bool is_exception(const struct row *row);
/* Is it a release to `backup`, which takes no grant and counts only for an admin? */
bool is_backup(const struct row *row);
bool has_ended(const struct row *row, uint64_t now);
/* The `mode` row if it says `permissive`, or NULL. */
const Citadel__SettingRow *permissive_row(const Citadel__Policy *policy);

#endif
