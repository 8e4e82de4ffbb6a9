// SPDX-License-Identifier: Apache-2.0
#include "cli/backup/links.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "cli/util/memory.h"

/* Beyond this, a file is stored again under each of its names. */
#define MAX_BYTES ((size_t)256 << 20)

struct met {
	struct link_key key;
	nlink_t names_left;
	char name[];
};

static int compare_keys(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(struct link_key));
}

static size_t size_for(const char *name)
{
	return sizeof(struct met) + strlen(name) + 1;
}

char *links_meet(struct links *links, const struct link *link)
{
	struct met **found = tfind(&link->key, &links->tree, compare_keys), *met;
	char *name = format("%s", found ? (*found)->name : "");

	if (found && !--(*found)->names_left) {
		met = *found;
		links->bytes -= size_for(name);
		tdelete(met, &links->tree, compare_keys);
		free(met);
	} else if (!found && links->bytes < MAX_BYTES) {
		met = must(malloc(size_for(link->name)));
		met->key = link->key;
		met->names_left = link->names - 1;
		memcpy(met->name, link->name, strlen(link->name) + 1);
		links->bytes += size_for(link->name);
		must(tsearch(met, &links->tree, compare_keys));
	}
	return name;
}

void links_free(struct links *links)
{
	tdestroy(links->tree, free);
}
