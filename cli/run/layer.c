// SPDX-License-Identifier: Apache-2.0
/*
 * The layers that keep what isolated runs write to the home folder.
 *
 * Each is a labelled folder, NAME, beside an unlabelled file, NAME.json, that says which label it
 * is for. A run can change the folder, and even its label, but not that file.
 */
#include <pwd.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/analysis/look.h"
#include "cli/run/run.h"
#include "cli/util/child.h"
#include "cli/util/file.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "isolate/protocol.h"

#define RECORD_VERSION 1

char *home_folder(void)
{
	const struct passwd *user = getpwuid(getuid());
	char *home = user ? realpath(user->pw_dir, NULL) : NULL;
	struct sight sight;
	struct stat folder;

	if (!home)
		return NULL;
	/* Who owns a labelled folder is secret. The helper, which has the label, will look. */
	look_at(home, &sight, NULL);
	if (!home[1] || (sight.outcome == SIGHT_FOUND &&
			 (stat(home, &folder) < 0 || folder.st_uid != getuid())))
		replace(&home, NULL);
	return home;
}

char *layers_folder(const char *home)
{
	return format("%s/" ISOLATE_LAYERS, home);
}

char *helper_path(const char *relative)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);

	return format("%.*s/%s", self ? (int)(strrchr(self, '/') - self) : 0, self ? self : "",
		      relative);
}

static char *record_of(const struct run *run)
{
	AUTO_JSON json_t *record = json_pack("{si so so}", "version", RECORD_VERSION, "secrecy",
					     json_of_list(run->secrecy.items), "integrity",
					     json_of_list(run->integrity.items));

	return must(json_dumps(record, JSON_COMPACT));
}

char *name_for(const char *text, size_t length)
{
	unsigned char digest[crypto_hash_sha256_BYTES];

	crypto_hash_sha256(digest, (const unsigned char *)text, strlen(text));
	return hex_text(digest, length / 2);
}

char *layer_name(const struct run *run)
{
	AUTO_FREE char *record = record_of(run);

	return name_for(record, ISOLATE_NAME_LENGTH);
}

int layer_make(const struct run *run, const char *home)
{
	AUTO_FREE char *layers = layers_folder(home), *name = layer_name(run);
	AUTO_FREE char *folder = format("%s/%s", layers, name);
	AUTO_FREE char *record_path = format("%s.json", folder), *record = record_of(run);

	make_parents(folder);
	if (save_file(record_path, record, strlen(record), SAVE_REPLACE) < 0)
		return -1;
	return make_labelled(run, folder);
}

static bool add_tags(struct list *tags, const json_t *array)
{
	for (size_t i = 0; i < json_array_size(array); i++) {
		if (!json_is_string(json_array_get(array, i)))
			return false;
		list_add(tags, json_string_value(json_array_get(array, i)));
	}
	return json_is_array(array);
}

int layer_read(const char *folder, struct run *run)
{
	AUTO_FREE char *path = format("%s.json", folder);
	json_error_t error;
	AUTO_JSON json_t *record = json_load_file(path, 0, &error);

	if (!record)
		return complain("cannot read %s: %s", path, error.text);
	if (json_integer_value(json_object_get(record, "version")) != RECORD_VERSION ||
	    !add_tags(&run->secrecy, json_object_get(record, "secrecy")) ||
	    !add_tags(&run->integrity, json_object_get(record, "integrity")))
		return complain("%s is damaged, or from a later version of Citadel", path);
	return 0;
}

static int call_helper(const void *argument)
{
	const struct run *run = argument;
	AUTO_FREE char *helper = helper_path(ISOLATE_HELPER);

	if (take_label(run) < 0)
		return EXIT_FAILURE;
	execl(helper, helper, "remove", run->layer, NULL);
	complain("cannot run %s: %m", helper);
	return EXIT_FAILURE;
}

/* So that the label can have a new layer. */
static int set_aside(const char *folder)
{
	AUTO_FREE char *aside = format("%s.XXXXXX", folder);

	if (!mkdtemp(aside) || rename(folder, aside) < 0)
		return complain("cannot empty %s, or move it aside: %m", folder);
	return complain(
		"the layer is out of use, but some of it has more tags than the rest and cannot "
		"be deleted; that is now in %s",
		aside);
}

int layer_remove(const char *folder)
{
	AUTO_FREE char *record = format("%s.json", folder);
	AUTO_RUN struct run run = { .layer = format("%s", strrchr(folder, '/') + 1) };
	int outcome;

	if (adopt_label(&run, folder) < 0)
		return -1;
	outcome = in_child(call_helper, &run);
	if (outcome == ISOLATE_IN_USE)
		return complain("a run is using that layer, so it stays");
	if (outcome != 0 && outcome != ISOLATE_FAILED)
		return complain("cannot empty %s", folder);
	outcome = remove_labelled(&run, folder) < 0 ? set_aside(folder) : 0;
	if (access(folder, F_OK) < 0)
		unlink(record);
	return outcome;
}
