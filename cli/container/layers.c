// SPDX-License-Identifier: Apache-2.0
/*
 * The containers' writable layers. They cannot be among the engine's own files, since it could not
 * remove them. Beside each is a link, ID.bundle, to a folder that goes when the container does.
 */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/container/container.h"
#include "cli/util/child.h"
#include "cli/util/file.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

#define LAYERS ".local/state/citadel/containers"
#define LINK ".bundle"

int container_layer_remove(const char *layer)
{
	AUTO_FREE char *link = format("%s" LINK, layer);
	AUTO_RUN struct run run = { 0 };

	if (access(layer, F_OK) == 0 && adopt_label(&run, layer) < 0)
		return -1;
	if (remove_labelled(&run, layer) < 0 || (unlink(link) < 0 && errno != ENOENT))
		return complain("cannot remove %s: %m", layer);
	return 0;
}

/* The engine does not tell a runtime when it removes a container that has stopped. */
static void remove_orphans(const char *layers)
{
	DIR *entries = opendir(layers);
	const struct dirent *entry;

	while (entries && (entry = readdir(entries))) {
		AUTO_FREE char *path = format("%s/%s", layers, entry->d_name);
		char *dot = strrchr(path, '.');

		if (strcmp(dot, LINK) != 0 || access(path, F_OK) == 0 || errno != ENOENT)
			continue;
		*dot = '\0';
		container_layer_remove(path);
	}
	if (entries)
		closedir(entries);
}

static int try_label_in_child(const void *run)
{
	return exit_status(take_label(run));
}

char *container_layer(const struct run *run, const char *id, const char *bundle)
{
	/* A rootless engine runs as root in a user namespace, so the variable knows better. */
	const char *given = getenv("HOME");
	AUTO_FREE char *home = given && given[0] == '/' ? format("%s", given) : home_folder();
	AUTO_FREE char *layers = format("%s/" LAYERS, home ? home : "");
	AUTO_FREE char *layer = format("%s/%s", layers, id), *link = format("%s" LINK, layer);

	if (!home || !*id || *id == '.' || strchr(id, '/')) {
		complain(home ? "'%s' is not a container's id"
			      : "there is no home folder for the layer of %s",
			 id);
		return NULL;
	}
	if (in_child(try_label_in_child, run) != EXIT_SUCCESS)
		return NULL;
	make_parents(layer);
	remove_orphans(layers);
	if ((symlink(bundle, link) < 0 && errno != EEXIST) || make_labelled(run, layer) < 0) {
		complain("cannot make the container's layer, %s: %m", layer);
		return NULL;
	}
	if (!has_label(run, layer)) {
		complain(
			"the container's label is not the one that it first ran under; make a new container");
		return NULL;
	}
	return format("%s", layer);
}
