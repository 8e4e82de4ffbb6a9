// SPDX-License-Identifier: Apache-2.0
/* citadel label. */
#include <inttypes.h>

#include "cli/commands/commands.h"
#include "cli/files/links.h"
#include "cli/files/progress.h"
#include "cli/files/reach.h"
#include "cli/util/arguments.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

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
