// SPDX-License-Identifier: Apache-2.0
/* citadel tag. */
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/util/arguments.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

static const char *kind_of(const struct citadel_tag *tag)
{
	return tag->integrity ? "integrity" : "secrecy";
}

static json_t *json_of_tag(const struct citadel_tag *tag)
{
	return json_pack("{so ss sI so}", "name", json_of_text(tag->name), "kind", kind_of(tag),
			 "uid", (json_int_t)tag->uid, "user", json_of_text(user_name(tag->uid)));
}

/* Goes on after a failure, as mkdir does. */
static int create(char **names, json_t *array)
{
	int outcome = 0;

	for (; *names; names++) {
		AUTO_RESULT struct citadel_tag *tag = NULL;

		if (citadel_tag_create(*names, &tag) < 0)
			outcome = complain_reason();
		else if (array)
			json_array_append_new(array, json_of_tag(tag));
		else
			say("%s", tag->name);
	}
	return outcome;
}

/* A family may be given with its star, with only the slash, or with neither. */
static bool is_in(const char *family, const char *name)
{
	size_t length = strcspn(family, "*");

	length -= length && family[length - 1] == '/';
	return strncmp(name, family, length) == 0 && strrchr(name, '/') == name + length;
}

static int list(const char *family, json_t *array)
{
	AUTO_RESULT struct citadel_tags *all = NULL;

	if (citadel_tag_list(&all) < 0)
		return complain_reason();
	for (const struct citadel_tag *const *next = all->tags; *next; next++) {
		const struct citadel_tag *tag = *next;

		if (family && !is_in(family, tag->name))
			continue;
		if (array)
			json_array_append_new(array, json_of_tag(tag));
		else
			say("%-9s  %-12s  %s", kind_of(tag), user_name(tag->uid), tag->name);
	}
	return 0;
}

int command_tag(const struct arguments *arguments)
{
	char **operands = arguments->operands;
	bool creating = strcmp(operands[0], "create") == 0;
	json_t *array;
	int outcome;

	if (!creating && strcmp(operands[0], "list") != 0)
		return wrong_usage(arguments->command, "tag takes create or list, not '%s'",
				   operands[0]);
	if (creating && !operands[1])
		return wrong_usage(arguments->command, "tag create needs NAME...");
	if (!creating && operands[1] && operands[2])
		return wrong_usage(arguments->command, "unexpected argument '%s'", operands[2]);
	array = arguments->json ? must(json_array()) : NULL;
	outcome = creating ? create(operands + 1, array) : list(operands[1], array);
	if (array && (outcome == 0 || json_array_size(array)))
		print_json(array);
	else
		json_decref(array);
	return exit_status(outcome);
}
