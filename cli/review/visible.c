// SPDX-License-Identifier: Apache-2.0
#include "cli/review/visible.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/util/text.h"
#include "common/util/text.h"

/*
 * Controls, format characters, what Unicode says to ignore by default, spaces of unusual widths,
 * and the code points for private use.
 */
static const struct {
	uint32_t first, last;
} unseen[] = {
	{ 0, 0x1f },	      { 0x7f, 0x9f },	    { 0xad, 0xad },	   { 0x34f, 0x34f },
	{ 0x600, 0x605 },     { 0x61c, 0x61c },	    { 0x6dd, 0x6dd },	   { 0x70f, 0x70f },
	{ 0x890, 0x891 },     { 0x8e2, 0x8e2 },	    { 0x115f, 0x1160 },	   { 0x17b4, 0x17b5 },
	{ 0x180b, 0x180f },   { 0x2000, 0x200f },   { 0x2028, 0x202f },	   { 0x205f, 0x206f },
	{ 0x2800, 0x2800 },   { 0x3164, 0x3164 },   { 0xe000, 0xf8ff },	   { 0xfdd0, 0xfdef },
	{ 0xfe00, 0xfe0f },   { 0xfeff, 0xfeff },   { 0xffa0, 0xffa0 },	   { 0xfff0, 0xfffc },
	{ 0xfffe, 0xffff },   { 0x110bd, 0x110bd }, { 0x110cd, 0x110cd },  { 0x13430, 0x1343f },
	{ 0x1bca0, 0x1bca3 }, { 0x1d173, 0x1d17a }, { 0x40000, 0x10ffff },
};

struct spelling {
	/* Tabs and line ends stand for themselves; and each line ends with CRLF. */
	bool lines, crlf;
	/* What it met. */
	size_t hidden, malformed, padded_lines;
};

static bool is_unseen(uint32_t point)
{
	for (size_t i = 0; i < ARRAY_SIZE(unseen) && point >= unseen[i].first; i++)
		if (point <= unseen[i].last)
			return true;
	return false;
}

static bool is_padding(const char *next, const struct spelling *how)
{
	return (*next == ' ' || *next == '\t') &&
	       (!next[1] || next[1] == (how->crlf ? '\r' : '\n'));
}

/* Returns how many bytes it has dealt with. */
static size_t spell_one(const char *next, struct spelling *how, FILE *stream)
{
	uint32_t point;
	size_t length = text_decode(next, &point);

	how->padded_lines += is_padding(next, how);
	if (!length) {
		how->malformed++;
		fprintf(stream, "\\x%02x", (unsigned char)*next);
		return 1;
	}
	if (how->crlf && point == '\r' && next[1] == '\n')
		return 1;
	if (!is_unseen(point) || (how->lines && (point == '\t' || point == '\n'))) {
		fwrite_unlocked(next, 1, length, stream);
		return length;
	}
	how->hidden++;
	fprintf(stream, point < 0x80 ? "\\x%02x" : "\\u{%04x}", point);
	return length;
}

static char *spell(const char *text, struct spelling *how)
{
	char *spelt = NULL;
	size_t size;
	FILE *stream = must(open_memstream(&spelt, &size));
	bool failed;

	while (*text)
		text += spell_one(text, how, stream);
	failed = ferror(stream);
	return must(fclose(stream) == 0 && !failed ? spelt : NULL);
}

char *visible_name(const char *name)
{
	return spell(name, &(struct spelling){ 0 });
}

/* Half of a surrogate pair comes out as three bytes that are not UTF-8. */
static char *put_utf8(char *end, uint32_t point)
{
	static const uint8_t lead[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	*end++ = (char)(lead[more] | point >> 6 * more);
	while (more--)
		*end++ = (char)(0x80 | (point >> 6 * more & 0x3f));
	return end;
}

static uint32_t unit_at(const struct item *item, size_t at)
{
	bool big = item->data[0] == 0xfe;

	return at < item->size ? (uint32_t)item->data[at + !big] << 8 | item->data[at + big] : 0;
}

/* NULL if it has a NUL. */
static char *from_utf16(const struct item *item)
{
	char *text = must(calloc(item->size / 2, 3)), *end = text;

	for (size_t at = 2; at < item->size; at += 2) {
		uint32_t point = unit_at(item, at), next = unit_at(item, at + 2);

		if (!point) {
			free(text);
			return NULL;
		}
		if (point >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10) {
			point = 0x10000 + ((point & 0x3ff) << 10 | (next & 0x3ff));
			at += 2;
		}
		end = put_utf8(end, point);
	}
	return text;
}

static bool starts_with(const struct item *item, const char *mark)
{
	return item->size >= strlen(mark) && memcmp(item->data, mark, strlen(mark)) == 0;
}

/* NULL if it is not text. */
static char *decode(const struct item *item, struct list *notes)
{
	size_t mark = starts_with(item, "\xef\xbb\xbf") ? 3 : 0;

	if (item->size % 2 == 0 &&
	    (starts_with(item, "\xff\xfe") || starts_with(item, "\xfe\xff"))) {
		char *text = from_utf16(item);

		if (text)
			list_add(notes, "it is in UTF-16");
		return text;
	}
	if (memchr(item->data, 0, item->size))
		return NULL;
	if (mark)
		list_add(notes, "it starts with a byte order mark");
	return must(strndup((const char *)item->data + mark, item->size - mark));
}

/* A mixture of line ends could carry a message, so then each CR is shown. */
static bool has_only_crlf(const char *text)
{
	const char *first = strchr(text, '\n');

	for (const char *end = first; end; end = strchr(end + 1, '\n'))
		if (end == text || end[-1] != '\r')
			return false;
	return first;
}

struct view view_of(const struct item *item)
{
	struct view view = { 0 };
	AUTO_FREE char *text = decode(item, &view.notes);
	struct spelling how = { .lines = true, .crlf = text && has_only_crlf(text) };

	if (!text) {
		list_add(
			&view.notes,
			"NOT SHOWN: it has NUL bytes, so it is not text, or is UTF-16 with no byte "
			"order mark, or UTF-32");
		return view;
	}
	view.text = spell(text, &how);
	if (how.crlf)
		list_add(&view.notes, "its lines end with CRLF");
	if (how.malformed)
		list_addf(&view.notes,
			  "it is not UTF-8, and may be in an older encoding or not be text: "
			  "%zu byte%s shown as \\xNN",
			  how.malformed, how.malformed == 1 ? " is" : "s are");
	if (how.hidden)
		list_addf(&view.notes,
			  "%zu control or invisible character%s shown as \\xNN or \\u{N}",
			  how.hidden, how.hidden == 1 ? " is" : "s are");
	if (how.padded_lines)
		list_addf(&view.notes, "%zu line%s with spaces or tabs", how.padded_lines,
			  how.padded_lines == 1 ? " ends" : "s end");
	return view;
}

void view_free(struct view *view)
{
	free(view->text);
	list_free(&view->notes);
}
