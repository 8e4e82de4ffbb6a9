// SPDX-License-Identifier: Apache-2.0
/* citadel home. It looks at nothing that a labelled process can change. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/run/run.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "isolate/protocol.h"

static int is_layer(const struct dirent *entry)
{
	return strlen(entry->d_name) == ISOLATE_NAME_LENGTH &&
	       !entry->d_name[strspn(entry->d_name, "0123456789abcdef")];
}

static struct citadel_label label_of(const struct run *run)
{
	static const char *const none[] = { NULL };

	return (struct citadel_label){ run->secrecy.count ? run->secrecy.items : none,
				       run->integrity.count ? run->integrity.items : none };
}

static int show(const char *folder, json_t *array)
{
	AUTO_RUN struct run run = { 0 };
	AUTO_FREE char *text = NULL;
	struct citadel_label label;
	json_t *item;

	if (layer_read(folder, &run) < 0)
		return -1;
	label = label_of(&run);
	if (array) {
		item = json_of_label(&label);
		json_object_set_new(item, "path", json_of_text(folder));
		json_array_append_new(array, item);
		return 0;
	}
	text = label_text(&label);
	say("%-20s  %s", text, folder);
	return 0;
}

static int list(const char *layers, bool json)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(layers, &entries, is_layer, alphasort), outcome = 0;
	json_t *array;

	if (count < 0 && errno != ENOENT)
		return complain("cannot list %s: %m", layers);
	array = json ? must(json_array()) : NULL;
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *folder = format("%s/%s", layers, entries[i]->d_name);

		outcome |= show(folder, array);
		free(entries[i]);
	}
	if (array)
		print_json(array);
	return outcome;
}

static int remove_layer(const char *layers, const struct arguments *arguments)
{
	AUTO_RUN struct run run = { 0 };
	AUTO_FREE char *folder = NULL, *text = NULL;
	struct citadel_label label;

	list_add_all(&run.secrecy, arguments->secrecy.items);
	list_add_all(&run.integrity, arguments->integrity.items);
	list_sort(&run.secrecy);
	list_sort(&run.integrity);
	run.layer = layer_name(&run);
	folder = format("%s/%s", layers, run.layer);
	if (access(folder, F_OK) == 0)
		return layer_remove(folder);
	label = label_of(&run);
	text = label_text(&label);
	return complain("you have no layer that is %s; 'citadel home list' shows those you have",
			text);
}

int command_home(const struct arguments *arguments)
{
	const char *verb = arguments->operands[0];
	bool removing = strcmp(verb, "remove") == 0;
	bool named =
		arguments->secrecy.count || arguments->integrity.count || arguments->unlabelled;
	AUTO_FREE char *home = NULL, *layers = NULL;

	if (!removing && strcmp(verb, "list") != 0)
		return wrong_usage(arguments->command, "home takes list or remove, not '%s'", verb);
	if (removing && !named)
		return wrong_usage(arguments->command,
				   "name the layer, with --secrecy, --integrity or --unlabelled");
	if (removing ? arguments->json : named)
		return wrong_usage(arguments->command, "home %s does not take %s", verb,
				   removing ? "--json" : "a label");
	home = home_folder();
	if (!home)
		return exit_status(
			complain("the user database gives you no home folder of your own"));
	layers = layers_folder(home);
	return exit_status(removing ? remove_layer(layers, arguments)
				    : list(layers, arguments->json));
}
