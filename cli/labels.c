// SPDX-License-Identifier: Apache-2.0
/* citadel ls and citadel label. */
#include <inttypes.h>

#include "cli/links.h"
#include "cli/progress.h"
#include "cli/reach.h"
#include "cli/text.h"

static int show_label(const void *context, const char *path, int fd, json_t **json)
{
	const struct arguments *arguments = context;
	AUTO_RESULT struct citadel_label *label = NULL;
	AUTO_FREE char *text = NULL;

	if (citadel_label_fd(fd, &label) < 0)
		return complain("%s: %s", path, citadel_reason());
	if (arguments->json) {
		*json = json_of_label(label);
		return 0;
	}
	text = label_text(label);
	say("%-20s  %s", text, path);
	return 0;
}

int command_ls(const struct arguments *arguments)
{
	return reach_each(arguments, arguments->dereference, show_label, arguments);
}

static int change_label(const void *context, const char *path, int fd, json_t **json)
{
	const struct arguments *arguments = context;
	const struct citadel_change change = {
		.size = sizeof(change),
		.add = arguments->add.items,
		.remove = arguments->remove.items,
	};
	unsigned int flags = arguments->recursive ? CITADEL_RECURSIVE : 0;
	AUTO_RESULT struct citadel_labelling *counts = NULL;
	struct progress progress = { 0 };
	int outcome;

	if (flags && !arguments->no_dereference)
		warn_of_link(path, fd);
	if (flags)
		progress_start(&progress);
	outcome = arguments->dry_run ? count_links(fd, &counts)
				     : citadel_change_fd(fd, &change, flags, &counts);
	progress_stop(&progress);
	if (outcome < 0)
		return complain("%s: %s", path, citadel_reason());
	if (arguments->json)
		*json = json_of_labelling(counts);
	else if (arguments->dry_run)
		say("%s: %" PRIu64 " looked at. Nothing was changed.", path, counts->unchanged);
	return check_labelling(path, counts);
}

int command_label(const struct arguments *arguments)
{
	if (!arguments->add.count && !arguments->remove.count && !arguments->dry_run)
		return wrong_usage(arguments->command, "label needs --add TAG or --remove TAG");
	for (size_t i = 0; i < arguments->add.count; i++)
		if (contains(arguments->remove.items, arguments->add.items[i]))
			return wrong_usage(arguments->command, "cannot both add and remove '%s'",
					   arguments->add.items[i]);
	return reach_each(arguments, !arguments->recursive && !arguments->no_dereference,
			  change_label, arguments);
}
