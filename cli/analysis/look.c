// SPDX-License-Identifier: Apache-2.0
#include "cli/analysis/look.h"

#include <citadel/citadel.h>
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/util/list.h"
#include "cli/util/memory.h"

/* The kernel's limit. */
#define MAX_LINKS 40
#define MAX_ENTRIES 10000

static void examine(struct sight *sight)
{
	const char *path = *sight->path ? sight->path : "/";
	struct stat file;

	sight->outcome = SIGHT_HIDDEN;
	if (lgetxattr(path, "security.citadel", NULL, 0) >= 0)
		return;
	if (lstat(path, &file) == 0) {
		sight->outcome = SIGHT_FOUND;
		sight->mode = file.st_mode;
	} else if (errno == ENOENT || errno == ENOTDIR) {
		sight->outcome = SIGHT_MISSING;
	}
}

/* Goes on to `name`. The root is "" meanwhile. False if there is no room. */
static bool step(struct sight *sight, size_t *end, const char *name, size_t length)
{
	if (length == 2 && strncmp(name, "..", 2) == 0) {
		while (*end && sight->path[--*end] != '/')
			continue;
	} else if (length != 1 || *name != '.') {
		if (*end + length + 2 > sizeof(sight->path))
			return false;
		sight->path[(*end)++] = '/';
		memcpy(sight->path + *end, name, length);
		*end += length;
	}
	sight->path[*end] = '\0';
	if (sight->outcome == SIGHT_FOUND)
		examine(sight);
	return true;
}

void look_at(const char *path, struct sight *sight, struct list *links)
{
	AUTO_FREE char *expanded = NULL;
	char target[PATH_MAX];
	int followed = 0;
	size_t end = 0;

	sight->outcome = SIGHT_FOUND;
	sight->mode = S_IFDIR;
	sight->path[0] = '\0';
	for (path += strspn(path, "/"); *path; path += strspn(path, "/")) {
		size_t length = strcspn(path, "/"), before = end;
		ssize_t size;

		if (!step(sight, &end, path, length)) {
			sight->outcome = SIGHT_HIDDEN;
			break;
		}
		path += length;
		if (sight->outcome != SIGHT_FOUND || !S_ISLNK(sight->mode))
			continue;
		size = readlink(sight->path, target, sizeof(target));
		if (size <= 0 || ++followed > MAX_LINKS) {
			sight->outcome = SIGHT_HIDDEN;
			continue;
		}
		if (links)
			list_add(links, sight->path);
		replace(&expanded, format("%.*s%s", (int)size, target, path));
		path = expanded;
		end = target[0] == '/' ? 0 : before;
		sight->path[end] = '\0';
		sight->mode = S_IFDIR;
	}
	if (!end)
		snprintf(sight->path, sizeof(sight->path), "/");
}

int is_elf(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	char magic[SELFMAG];

	if (fd < 0)
		return -1;
	return read(fd, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

void list_tagged(const char *folder, const char *tag, struct list *found)
{
	const struct dirent *entry;
	struct sight sight;
	DIR *entries;

	look_at(folder, &sight, NULL);
	entries = sight.outcome == SIGHT_FOUND ? opendir(folder) : NULL;
	for (int left = MAX_ENTRIES; entries && left && (entry = readdir(entries)); left--) {
		AUTO_FREE char *path = format("%s/%s", folder[1] ? folder : "", entry->d_name);
		AUTO_RESULT struct citadel_label *label = NULL;

		if (lgetxattr(path, "security.citadel", NULL, 0) >= 0 &&
		    citadel_label_path(path, CITADEL_NOFOLLOW, &label) == 0 &&
		    contains(label->secrecy, tag))
			list_add(found, path);
	}
	if (entries)
		closedir(entries);
}

bool is_within(const char *path, const char *top)
{
	size_t length = strlen(top);

	return length == 1 ||
	       (strncmp(path, top, length) == 0 && (!path[length] || path[length] == '/'));
}
