// SPDX-License-Identifier: Apache-2.0
#include "cli/review/display.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/review/visible.h"
#include "cli/util/text.h"
#include "common/util/text.h"

#define MARGIN 8
#define TAB_STOP 8
/* No character before this one takes two columns. */
#define FIRST_WIDE 0x1100

unsigned int terminal_columns(void)
{
	struct winsize size;

	if (!isatty(STDOUT_FILENO) || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
		return 0;
	return size.ws_col >= MARGIN + 2 * TAB_STOP ? size.ws_col : 0;
}

static unsigned int column_after(unsigned int column, uint32_t point)
{
	if (point == '\t')
		return (column / TAB_STOP + 1) * TAB_STOP;
	return column + (point < FIRST_WIDE ? 1 : 2);
}

/* Prints up to the end of the line, and returns the start of the next. */
static const char *put_line(const char *text, unsigned int column, unsigned int columns)
{
	while (*text && *text != '\n') {
		uint32_t point;
		size_t length = text_decode(text, &point);

		column = column_after(column, point);
		if (columns && column > columns) {
			printf("\n%*s", MARGIN, "+ ");
			column = column_after(MARGIN, point);
		}
		fwrite_unlocked(text, 1, length, stdout);
		text += length;
	}
	putchar('\n');
	return *text ? text + 1 : text;
}

/* Returns whether it is text. */
static bool display_file(const struct contents *contents, size_t index, unsigned int columns)
{
	const struct item *item = &contents->items[index];
	AUTO_FREE char *name = visible_name(item->name);
	AUTO_FREE char *digest = key_text(item->sha256);
	AUTO_VIEW struct view view = view_of(item);
	size_t line = 0;

	putchar('\n');
	put_line(name, (unsigned int)printf("File %zu of %zu: ", index + 1, contents->count),
		 columns);
	say("Size: %" PRIu64 " byte%s", item->size, plural(item->size));
	say("SHA-256: %s", digest);
	for (size_t i = 0; i < view.notes.count; i++)
		say("Note: %s", view.notes.items[i]);
	for (const char *next = view.text; next && *next && !ferror(stdout);)
		next = put_line(next, (unsigned int)printf("%*zu | ", MARGIN - 3, ++line), columns);
	return view.text;
}

void display_files(const struct contents *contents, unsigned int columns)
{
	size_t unshown = 0;

	for (size_t i = 0; i < contents->count && !ferror(stdout); i++)
		unshown += !display_file(contents, i, columns);
	putchar('\n');
	say("End of %zu file%s.", contents->count, plural(contents->count));
	if (unshown)
		say("Warning: %zu of them could not be shown. To open those in another program, give "
		    "--extract DIR.",
		    unshown);
}

json_t *json_of_files(const struct contents *contents)
{
	json_t *files = must(json_array());

	for (size_t i = 0; i < contents->count; i++) {
		const struct item *item = &contents->items[i];
		AUTO_FREE char *name = visible_name(item->name);
		AUTO_VIEW struct view view = view_of(item);

		json_array_append_new(
			files, must(json_pack("{ss sI so so ss?}", "name", name, "size",
					      (json_int_t)item->size, "sha256",
					      json_of_key(item->sha256), "notes",
					      json_of_list(view.notes.items), "text", view.text)));
	}
	return files;
}
