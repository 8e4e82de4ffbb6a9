// SPDX-License-Identifier: Apache-2.0
/* citadel refresh. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands/commands.h"
#include "cli/host/monitor.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "client-lib/tools.h"

/* A file that cannot be refreshed is worth a word only if it needs to be. */
static bool is_stale(const struct citadel_survey *file)
{
	AUTO_RESULT struct citadel_survey *look = NULL;

	return citadel_survey(file->next - 1, true, &look) < 0 || !look || look->replaced;
}

static int report(const struct citadel_survey *file, bool quiet, json_t *array)
{
	bool left = *file->problem && !quiet && is_stale(file);

	if (array && (left || file->replaced))
		json_array_append_new(array, json_pack("{so ss sb so sI sI}", "path",
						       json_of_text(file->path), "kind", file->kind,
						       "refreshed", file->replaced, "problem",
						       json_of_text(file->problem), "labelled",
						       (json_int_t)file->labelled, "failed",
						       (json_int_t)file->unlabelled));
	else if (file->replaced)
		say("Refreshed the %s %s.", file->kind, file->path);
	if (left)
		return complain("%s, so it is left as it was; the owner can apply the policy again",
				file->problem);
	if (file->unlabelled)
		return complain(
			"%" PRIu64
			" file%s in %s could not be labelled; 'citadel why -n 8' names them",
			file->unlabelled, plural(file->unlabelled), file->path);
	return 0;
}

static int refresh(uint64_t serial, bool quiet, json_t *array)
{
	size_t changed = 0;
	int outcome = 0;

	for (uint32_t from = 0;;) {
		AUTO_RESULT struct citadel_survey *file = NULL;

		if (citadel_refresh(serial, from, &file) < 0) {
			if (errno != ENOENT)
				return complain_reason();
			if (quiet)
				return 0;
			complain_reason();
			say_to(stderr,
			       "Apply the policy again instead, or have the owner add to it:");
			say_to(stderr,
			       "  INSERT INTO settings (name, value) VALUES ('refresh', 'on');");
			return -1;
		}
		if (!file)
			break;
		outcome |= report(file, quiet, array);
		changed += file->replaced;
		from = file->next;
	}
	if (!changed && !outcome && !quiet && !array)
		say("Nothing that the policy names has changed.");
	return outcome;
}

int command_refresh(const struct arguments *arguments)
{
	AUTO_RESULT struct citadel_kernel_status *kernel = NULL;
	AUTO_RESULT struct citadel_monitor_status *monitor = NULL;
	json_t *array;
	int outcome;

	if (citadel_kernel_status(&kernel) < 0)
		return arguments->quiet ? EXIT_SUCCESS : exit_status(complain_reason());
	if (arguments->quiet && (kernel->hardened || !monitor_is_connected()))
		return EXIT_SUCCESS;
	if (kernel->hardened)
		return exit_status(
			complain("the host is hardened, so only the owner can say which files the "
				 "policy names: apply a newly signed bundle"));
	if (citadel_monitor_status(&monitor) < 0)
		return exit_status(complain_reason());
	array = arguments->json ? must(json_array()) : NULL;
	outcome = refresh(monitor->policy_serial, arguments->quiet, array);
	if (array && (outcome == 0 || json_array_size(array)))
		print_json(array);
	else
		json_decref(array);
	return exit_status(outcome);
}
