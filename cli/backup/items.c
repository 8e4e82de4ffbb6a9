// SPDX-License-Identifier: Apache-2.0
#include "cli/backup/items.h"

#include <string.h>
#include <sys/stat.h>

#include "cli/backup/plan.h"
#include "cli/util/text.h"
#include "common/rows/limits.h"

static bool add_names(struct list *list, const json_t *names)
{
	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *name = json_string_value(json_array_get(names, i));

		if (!name || strlen(name) > POLICY_MAX_TAG_NAME)
			return false;
		if (!contains(list->items, name))
			list_add(list, name);
	}
	return json_is_array(names);
}

bool tags_read(struct tags *tags, const char *text)
{
	AUTO_JSON json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
	json_t *secrecy, *integrity;

	return json &&
	       json_unpack(json, "{so so !}", "secrecy", &secrecy, "integrity", &integrity) == 0 &&
	       json_array_size(secrecy) + json_array_size(integrity) <= POLICY_MAX_LABEL_TAGS &&
	       add_names(&tags->secrecy, secrecy) && add_names(&tags->integrity, integrity);
}

Citadel__Label tags_as_label(const struct tags *tags)
{
	Citadel__Label label = CITADEL__LABEL__INIT;

	label.n_secrecy = tags->secrecy.count;
	label.secrecy = (char **)tags->secrecy.items;
	label.n_integrity = tags->integrity.count;
	label.integrity = (char **)tags->integrity.items;
	return label;
}

void tags_clear(struct tags *tags)
{
	list_free(&tags->secrecy);
	list_free(&tags->integrity);
}

/* libarchive writes an xattr's name as in a URL, and reads this form of it back as it stands. */
static char *unescaped(const char *name)
{
	char *plain = format("%s", name), *end = plain;

	for (; *name; name++, end++) {
		*end = *name;
		if (*name == '%' && name[1] &&
		    sodium_hex2bin((uint8_t *)end, 1, name + 1, 2, NULL, NULL, NULL) == 0)
			name += 2;
	}
	*end = '\0';
	return plain;
}

/* Leaves only the xattrs that are to be restored. Returns whether it is a note. */
static bool sort_attributes(struct archive_entry *entry, char **tags)
{
	struct archive_entry *before = must(archive_entry_clone(entry));
	bool is_note = false;
	const void *value;
	const char *name;
	size_t size;

	archive_entry_xattr_clear(entry);
	archive_entry_xattr_reset(before);
	while (archive_entry_xattr_next(before, &name, &value, &size) == ARCHIVE_OK) {
		AUTO_FREE char *plain = unescaped(name);

		if (strcmp(name, NOTE_ATTRIBUTE) == 0)
			is_note = true;
		else if (strcmp(name, TAGS_ATTRIBUTE) == 0)
			replace(tags, format("%.*s", (int)size, size ? (const char *)value : ""));
		else if (strcmp(plain, LABEL_XATTR) != 0)
			archive_entry_xattr_add_entry(entry, plain, value, size);
	}
	archive_entry_free(before);
	return is_note;
}

static bool stays_inside(const char *path)
{
	AUTO_FREE char *name = strlen(path) <= MAX_NAME ? name_in_archive(path) : NULL;

	return name && *name && strcmp(name, path) == 0;
}

static bool follows_last(const struct items *items, const char *path)
{
	const char *slash = strrchr(path, '/');
	size_t folder = slash ? (size_t)(slash - path) : 0;

	if (compare_paths(items->last, path) >= 0)
		return false;
	return !folder ||
	       (strncmp(items->last, path, folder) == 0 &&
		(items->last[folder] == '/' || (!items->last[folder] && items->last_is_folder)));
}

static const char *find_fault(const struct items *items, const char *path, const char *tags)
{
	const char *link = archive_entry_hardlink(items->entry);
	mode_t type = archive_entry_filetype(items->entry);

	if (!stays_inside(path) || (link && !stays_inside(link)))
		return "has a path that could lead outside the folder";
	if (!follows_last(items, path))
		return "is out of order, or in no folder that the archive has";
	if (link ? S_ISDIR(type) || compare_paths(link, path) >= 0
		 : !S_ISREG(type) && !S_ISDIR(type) && !S_ISLNK(type) && !S_ISFIFO(type))
		return "is of a kind that no backup has";
	return tags ? NULL : "does not say what its tags are";
}

/* Where `path` goes in the folder that is restored into, or NULL if it is not wanted. */
static const char *place_of(const struct items *items, const char *path, bool is_folder)
{
	size_t length = strlen(items->only);

	if (!length)
		return path;
	if (strncmp(path, items->only, length) != 0 || (path[length] && path[length] != '/'))
		return NULL;
	if (path[length])
		return path + length + 1;
	return is_folder ? "." : basename(path);
}

/* Returns whether it is wanted. */
static bool take_file(struct items *items, char *tags)
{
	const char *path = items->last, *link = archive_entry_hardlink(items->entry);
	const char *place = place_of(items, path, items->last_is_folder), *above = NO_TAGS;
	size_t depth = 0;

	for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
		depth++;
	if (depth && strcmp(path, items->only) != 0)
		above = items->tags_at[depth - 1];
	replace(&items->tags_at[depth], tags);
	items->tags = tags;
	items->differs = strcmp(tags, above) != 0;
	if (!place)
		return false;
	archive_entry_copy_pathname(items->entry, place);
	if (link) {
		AUTO_FREE char *target = format("%s", link);

		if (!place_of(items, target, false))
			items->fault = "is a hard link to a file outside --only";
		else
			archive_entry_copy_hardlink(items->entry, place_of(items, target, false));
	}
	return !items->fault;
}

static bool take_entry(struct items *items)
{
	const char *given = archive_entry_pathname(items->entry);
	bool is_folder = S_ISDIR(archive_entry_filetype(items->entry));
	AUTO_FREE char *path = format("%s", given ? given : "");
	AUTO_FREE char *tags = NULL;

	items->count++;
	items->tags = NULL;
	if (sort_attributes(items->entry, &tags))
		return true;
	if (is_folder && *path && path[strlen(path) - 1] == '/')
		path[strlen(path) - 1] = '\0';
	items->fault = find_fault(items, path, tags);
	if (items->fault)
		return false;
	snprintf(items->last, sizeof(items->last), "%s", path);
	items->last_is_folder = is_folder;
	return take_file(items, format("%s", tags));
}

bool items_next(struct items *items)
{
	while (!items->fault) {
		int result = archive_read_next_header(items->tar, &items->entry);

		if (result == ARCHIVE_EOF)
			break;
		/* It warns of a name that is not ASCII, and keeps its bytes. */
		if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
			items->fault = "is the last that can be read";
		else if (take_entry(items))
			return true;
	}
	return false;
}

void items_free(struct items *items)
{
	for (size_t i = 0; i < sizeof(items->tags_at) / sizeof(*items->tags_at); i++)
		free(items->tags_at[i]);
}
