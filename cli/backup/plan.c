// SPDX-License-Identifier: Apache-2.0
#include "cli/backup/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/backup/format.h"
#include "cli/util/text.h"

int compare_paths(const char *one, const char *other)
{
	while (*one && *one == *other) {
		one++;
		other++;
	}
	if (*one && *other && (*one == '/' || *other == '/'))
		return *one == '/' ? -1 : 1;
	return (unsigned char)*one - (unsigned char)*other;
}

static struct root split(const char *path)
{
	struct root root = { format("%s", *path == '/' ? "/" : ""), format("%s", "") };

	for (const char *next = path; *next; next += strspn(next, "/")) {
		int length = (int)strcspn(next, "/");

		if (length == 2 && strncmp(next, "..", 2) == 0) {
			replace(&root.base, format("%.*s", (int)(next + length - path), path));
			*root.name = '\0';
		} else if (length > 1 || (length && *next != '.')) {
			replace(&root.name,
				format("%s%s%.*s", root.name, *root.name ? "/" : "", length, next));
		}
		next += length;
	}
	return root;
}

char *name_in_archive(const char *path)
{
	struct root root = split(path);

	free(root.base);
	return root.name;
}

static void root_free(struct root *root)
{
	free(root->base);
	free(root->name);
}

static int add_root(struct plan *plan, const char *path)
{
	/* Inside a labelled folder only its reader can tell. */
	if (access(path, F_OK) < 0 && errno != EACCES)
		return complain("%s: %m", path);
	plan->roots = grow(plan->roots, plan->count, sizeof(*plan->roots));
	struct root *root = &plan->roots[plan->count++];

	*root = split(path);
	/* The folder's own label must be kept, so it needs a name. */
	if (!*root->name) {
		AUTO_FREE char *whole = realpath(path, NULL);

		if (!whole)
			return complain("%s: %m; give the folder by its full path", path);
		root_free(root);
		*root = split(whole);
	}
	if (!*root->name)
		return complain("name the folders in / that are to be backed up, not / itself");
	return strlen(root->name) > MAX_NAME
		       ? complain("%.40s... is longer than %d bytes", path, MAX_NAME)
		       : 0;
}

static int compare_roots(const void *one, const void *other)
{
	return compare_paths(((const struct root *)one)->name, ((const struct root *)other)->name);
}

static bool starts_alike(const char *one, const char *other, size_t length)
{
	return strncmp(one, other, length) == 0 && (!other[length] || other[length] == '/');
}

size_t plan_alike(const struct plan *plan, size_t first, size_t length)
{
	size_t end = first + 1;

	while (end < plan->count &&
	       starts_alike(plan->roots[first].name, plan->roots[end].name, length))
		end++;
	return end - first;
}

int plan_make(struct plan *plan, char *const *paths)
{
	size_t kept = 1;
	int outcome = 0;

	for (; *paths; paths++)
		if (add_root(plan, *paths) < 0)
			return -1;
	if (!plan->count)
		return 0;
	qsort(plan->roots, plan->count, sizeof(*plan->roots), compare_roots);
	for (size_t i = 1; i < plan->count; i++) {
		struct root *last = &plan->roots[kept - 1], *next = &plan->roots[i];
		int top = (int)strcspn(last->name, "/");

		if (starts_alike(last->name, next->name, top) &&
		    strcmp(last->base, next->base) != 0)
			outcome = complain(
				"two of the paths would both be '%.*s' in the archive; give full paths",
				top, last->name);
		if (starts_alike(last->name, next->name, strlen(last->name)))
			root_free(next);
		else
			plan->roots[kept++] = *next;
	}
	plan->count = kept;
	return outcome;
}

void plan_free(struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		root_free(&plan->roots[i]);
	free(plan->roots);
}
