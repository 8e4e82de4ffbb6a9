/* SPDX-License-Identifier: Apache-2.0 */
/* What the parts of `citadel flows` share. */
#ifndef CITADEL_CLI_FLOWS_FLOWS_H
#define CITADEL_CLI_FLOWS_FLOWS_H

#include <jansson.h>

#include "cli/analysis/approvals.h"
#include "cli/analysis/catalog.h"
#include "cli/analysis/sites.h"
#include "cli/compiler/draft.h"
#include "cli/util/list.h"

enum role {
	/* A `paths` row. */
	ROLE_FILES,
	/* Who can take the tag on. */
	ROLE_HOLDER,
	/* A way out of a secrecy tag, or into an integrity tag. */
	ROLE_CROSSING,
	/* A secret that the gateway puts in requests. */
	ROLE_CREDENTIAL,
	ROLE_CONFLICT,
	ROLE_COUNT
};

/* One fact about a tag. A row gives one for each role that it plays. */
struct way {
	enum role role;
	/* "path", "add", "create", "creator", "release", "endorsement", "remove", "review",
	 * "trial", "permissive", "credential", "conflict" or "sign". */
	const char *kind;
	/* As a policy writes it; NULL for a path or a conflict. */
	char *who;
	/* Without its `who`; made up for a creator or permissive mode. Its tag may be the family.
	 */
	struct row row;
	bool expired;
	/* The path, destination or tag; or else what the privilege lets its holder do. */
	const char *what;
	/* Of a credential, and else NULL: the secret's name, and the header with {} in its place.
	 */
	const char *secret, *header;
	struct list warnings;
};

struct tag_flows {
	const char *name;
	bool integrity;
	/* Its own row, and its family's. Either may be NULL. */
	const Citadel__TagRow *declared, *family;
	/* The family's rows count too, and are listed only under the family. */
	bool see_family;
	struct way *ways;
	size_t count;
};

/* A run-time tag. */
struct creation {
	char *name;
	const Citadel__TagRow *family;
	uint32_t uid;
};

struct survey {
	struct catalog catalog;
	struct site_review sites;
	struct approvals approvals;
	uint64_t now;
	/* In order of family and user. Only the monitor knows of any. */
	struct creation *creations;
	size_t creation_count;
};

/* own.c */

/* As much of the policy in force as the monitor tells a user. Its rows have no lines. */
int load_own_rows(struct draft *draft);

/* gather.c */

/* Has the monitor list the run-time tags. Returns 0, or complains and returns -1. */
int survey_creations(struct survey *survey);
void survey_free(struct survey *survey);
/* `name` must be declared, or its family. With `whole`, the family's rows are listed too. */
struct tag_flows flows_of(const struct survey *survey, const char *name, bool whole);
/* The rows of `signers` that count under one of the sorted `tags`, or under any label. */
struct tag_flows signers_of(const struct survey *survey, const struct list *tags);
void flows_free(struct tag_flows *flows);

/* print.c */

/* Such as "user:alice, running /usr/bin/curl, until 2030-01-31T00:00:00Z", with this separator. */
char *way_holder(const struct way *way, const char *separator);
void print_flows(const struct tag_flows *flows);
json_t *json_of_flows(const struct tag_flows *flows);
/* Such as "may be at 10.0.0.7, and has its own authority". */
char *host_terms(const Citadel__HostRow *row);
/* The rows of `hosts`, which count for every tag. */
void print_hosts(const Citadel__Policy *policy);
json_t *json_of_hosts(const Citadel__Policy *policy);
void print_peers(const Citadel__Policy *policy);
json_t *json_of_peers(const Citadel__Policy *policy);
/* Such as "user:alice, running /usr/bin/ssh, under medical", with this separator. */
char *signer_terms(const struct way *way, const char *separator);
void print_signers(const struct tag_flows *signers);
json_t *json_of_signers(const struct tag_flows *signers);

/* dot.c */

void dot_begin(void);
void dot_flows(const struct tag_flows *flows);
void dot_hosts(const Citadel__Policy *policy);
void dot_peers(const Citadel__Policy *policy);
void dot_signers(const struct tag_flows *signers);
void dot_end(void);

#endif
