// SPDX-License-Identifier: Apache-2.0
/* citadel ls. */
#include "cli/commands/commands.h"
#include "cli/files/reach.h"
#include "cli/util/arguments.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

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
