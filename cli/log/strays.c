// SPDX-License-Identifier: Apache-2.0
/*
 * Files that a trial labelled outside the policy's paths. What is made without a release keeps the
 * tag, so a program that saved its settings during a trial has hidden them from its user.
 */
#include <stdio.h>
#include <string.h>

#include "cli/analysis/catalog.h"
#include "cli/analysis/look.h"
#include "cli/log/rows.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "client-lib/tools.h"

#define MAX_FOLDERS 10000

void strays_note(struct list *folders, const struct entry *entry)
{
	const Citadel__Explanation *detail = entry->event->detail;

	if (entry->event->kind != CITADEL__LOG_KIND__LOG_KIND_PERMITTED || !detail ||
	    strcmp(detail->operation, "create") != 0 || !detail->object.len ||
	    detail->object.data[0] != '/')
		return;
	if (folders->count >= 2 * MAX_FOLDERS)
		list_sort(folders);
	for (size_t i = 0; i < detail->n_obstacles && folders->count < 2 * MAX_FOLDERS; i++)
		list_addf(folders, "%s\n%.*s", detail->obstacles[i]->tag,
			  (int)detail->object.len - (detail->object.len > 1), detail->object.data);
}

/* `catalog` has the policy's paths only for root. Another user can ask about their own. */
static bool is_named(const struct catalog *catalog, const struct citadel_named *named,
		     const char *path)
{
	return catalog_label(catalog, path) || (named && contains(named->paths, path));
}

void strays_show(struct list *folders, const Citadel__Policy *policy, json_t *array)
{
	static const Citadel__Policy no_rows = CITADEL__POLICY__INIT;
	AUTO_CATALOG struct catalog catalog = catalog_of(policy ? policy : &no_rows);
	size_t shown = 0;

	list_sort(folders);
	for (size_t i = 0; i < folders->count; i++) {
		const char *folder = strchr(folders->items[i], '\n') + 1;
		AUTO_FREE char *tag =
			format("%.*s", (int)(folder - 1 - folders->items[i]), folders->items[i]);
		AUTO_RESULT struct citadel_named *named = NULL;
		AUTO_LIST struct list files = { 0 };

		list_tagged(folder, tag, &files);
		if (!policy && files.count &&
		    citadel_named_below(folder[1] ? folder : "", &named) < 0)
			named = NULL;
		list_sort(&files);
		for (size_t j = 0; j < files.count; j++) {
			if (is_named(&catalog, named, files.items[j]))
				continue;
			if (array) {
				json_array_append_new(array, json_pack("{so so}", "path",
								       json_of_text(files.items[j]),
								       "tag", json_of_text(tag)));
				continue;
			}
			if (!shown++)
				puts("\n-- A trial made files in these folders, and no row of paths names these. Each keeps\n"
				     "-- its tag until you delete it, or take the tag off with 'citadel label --remove'.");
			say("--   %s has %s", files.items[j], tag);
		}
	}
}
