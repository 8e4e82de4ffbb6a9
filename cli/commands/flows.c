// SPDX-License-Identifier: Apache-2.0
/* citadel flows: chooses the policy and its tags. */
#include "cli/flows/flows.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/commands/commands.h"
#include "cli/compiler/draft.h"
#include "cli/host/monitor.h"
#include "cli/util/arguments.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/syntax.h"

/* Every tag that is declared or has a row, once and in order. */
static void list_tags(const struct catalog *catalog, struct list *names)
{
	for (size_t i = 0; i < catalog->policy->n_tags; i++)
		list_add(names, catalog->tags[i]->name);
	for (size_t i = 0; i < catalog->row_count; i++)
		if (strcmp(catalog->rows[i].tag, i ? catalog->rows[i - 1].tag : "") != 0)
			list_add(names, catalog->rows[i].tag);
	list_sort(names);
}

static int list_wanted(const struct catalog *catalog, const struct list *given, struct list *wanted)
{
	for (size_t i = 0; i < given->count; i++) {
		char name[POLICY_MAX_TAG_NAME + 1];
		struct problem problem;

		if (!policy_parse_tag(given->items[i], name, &problem))
			return complain("%s", problem.cause);
		if (!catalog_declaration(catalog, name)) {
			AUTO_FREE char *cause = catalog_unknown_tag(catalog, name);

			return complain("%s", cause);
		}
		list_add(wanted, name);
	}
	list_sort(wanted);
	return 0;
}

/* A family brings along those of its members that have rows of their own. */
static void choose_tags(const struct catalog *catalog, const struct list *wanted,
			struct list *names)
{
	AUTO_LIST struct list all = { 0 };

	list_tags(catalog, &all);
	list_add_all(names, wanted->items);
	for (size_t i = 0; i < all.count; i++) {
		const Citadel__TagRow *family = catalog_family(catalog, all.items[i]);

		if (!wanted->count || (family && list_search(wanted, family->name)))
			list_add(names, all.items[i]);
	}
	list_sort(names);
}

static void print_footnotes(const struct list *names, bool in_force, bool partial)
{
	bool families = false;

	for (size_t i = 0; i < names->count; i++)
		families = families || policy_is_family(names->items[i]);
	if (partial)
		printf("%sYou see every row on the tags that you made, and on others only those that name\n"
		       "you. Paths and conflicts are left out.\n",
		       names->count ? "\n" : "");
	else if (!names->count)
		say("The policy has no tags.");
	if (families && !in_force)
		puts("\nWhoever made a member of a family under an earlier policy keeps 'add' and\n"
		     "'remove' on it. 'citadel flows' with no file lists them.");
}

static void show(const struct arguments *arguments, const struct survey *survey,
		 const struct list *wanted, bool partial)
{
	const Citadel__Policy *policy = survey->catalog.policy;
	json_t *array = arguments->json ? must(json_array()) : NULL;
	bool in_force = !arguments->operands[0];
	AUTO_LIST struct list names = { 0 };
	__attribute__((cleanup(flows_free))) struct tag_flows signers;

	choose_tags(&survey->catalog, wanted, &names);
	signers = signers_of(survey, &names);
	if (arguments->dot)
		dot_begin();
	for (size_t i = 0; i < names.count; i++) {
		__attribute__((cleanup(flows_free))) struct tag_flows flows =
			flows_of(survey, names.items[i], list_search(wanted, names.items[i]));

		if (i && !array && !arguments->dot)
			putchar('\n');
		if (array)
			json_array_append_new(array, json_of_flows(&flows));
		else if (arguments->dot)
			dot_flows(&flows);
		else
			print_flows(&flows);
	}
	if (array) {
		print_json(json_pack("{so sb sb ss so so so so}", "source",
				     json_of_text(policy->source), "in_force", in_force, "partial",
				     partial, "mode",
				     permissive_row(policy) ? "permissive" : "enforcing", "tags",
				     array, "hosts", json_of_hosts(policy), "signers",
				     json_of_signers(&signers), "peers", json_of_peers(policy)));
	} else if (arguments->dot) {
		dot_hosts(policy);
		dot_peers(policy);
		dot_signers(&signers);
		dot_end();
	} else {
		print_hosts(policy);
		print_peers(policy);
		print_signers(&signers);
		print_footnotes(&names, in_force, partial);
	}
}

int command_flows(const struct arguments *arguments)
{
	AUTO_DRAFT struct draft draft = { 0 };
	__attribute__((cleanup(survey_free))) struct survey survey = { .now = (uint64_t)time(
									       NULL) };
	AUTO_LIST struct list wanted = { 0 };
	const char *path = arguments->operands[0];
	bool partial;

	if (path && arguments->operands[1])
		return wrong_usage(arguments->command, "unexpected argument '%s'",
				   arguments->operands[1]);
	partial = !path && !is_admin();
	if (path ? load_draft(&draft, path) < 0
		 : (partial ? load_own_rows : load_in_force)(&draft) < 0)
		return EXIT_FAILURE;
	survey.catalog = catalog_of(draft.policy.rows);
	survey.sites = site_review_of(&survey.catalog, survey.now);
	survey.approvals = approvals_of(&survey.catalog, survey.now);
	if (list_wanted(&survey.catalog, &arguments->tags, &wanted) < 0 ||
	    (!path && survey_creations(&survey) < 0))
		return EXIT_FAILURE;
	show(arguments, &survey, &wanted, partial);
	return EXIT_SUCCESS;
}
