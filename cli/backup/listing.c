// SPDX-License-Identifier: Apache-2.0
#include "cli/backup/listing.h"

#include <string.h>

#include "cli/util/text.h"

/* A path, and a cause in the monitor's words. */
#define MAX_NOTE (MAX_NAME + 1024)

static void show_note(struct archive *tar, bool json)
{
	char text[MAX_NOTE + 1] = { 0 };
	la_ssize_t size = archive_read_data(tar, text, MAX_NOTE);

	if (size > 0 && text[size - 1] == '\n')
		text[size - 1] = '\0';
	if (json)
		print_json_item(json_pack("{so}", "note", json_of_text(text)));
	else
		say("note: %s", text);
}

static void show_file(const struct items *items, bool json)
{
	__attribute__((cleanup(tags_clear))) struct tags tags = { 0 };
	AUTO_FREE char *words = NULL;
	struct citadel_label label;

	tags_read(&tags, items->tags);
	label = (struct citadel_label){ tags.secrecy.items, tags.integrity.items };
	words = label_text(&label);
	if (json)
		print_json_item(json_pack("{so sI so}", "path", json_of_text(items->last), "size",
					  (json_int_t)archive_entry_size(items->entry), "label",
					  json_of_label(&label)));
	else
		say("%s  %s%s", words, items->last, items->last_is_folder ? "/" : "");
}

static void show(const struct items *items, void *context)
{
	bool json = *(bool *)context;

	if (items->tags)
		show_file(items, json);
	else
		show_note(items->tar, json);
	if (json)
		putchar('\n');
}

int list_archive(struct scan *scan, bool json)
{
	unsigned char digest[sizeof(scan->digest)];
	int outcome;

	memcpy(digest, scan->digest, sizeof(digest));
	scan->show = show;
	scan->context = &json;
	outcome = scan_archive(scan);
	scan->context = NULL;
	if (outcome == 0 && memcmp(digest, scan->digest, sizeof(digest)) != 0)
		return complain("%s changed while it was read", scan->path);
	return outcome;
}
