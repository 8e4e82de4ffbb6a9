// SPDX-License-Identifier: Apache-2.0
#include "common/util/text.h"

#include <string.h>

/* No hint is given for a longer word. This is enough for any tag's name. */
#define MAX_WORD 120

size_t text_decode(const char *text, uint32_t *point)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length = 0;

	while (bytes[0] & (0x80U >> length))
		length++;
	*point = bytes[0] & (0x7fU >> length);
	if (length == 0)
		return 1;
	if (length == 1 || length > 4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*point = *point << 6 | (bytes[i] & 0x3f);
	}
	if (*point < least[length] || *point > 0x10ffff || (*point >= 0xd800 && *point <= 0xdfff))
		return 0;
	return length;
}

static bool is_control(uint32_t point)
{
	return point < 0x20 || (point >= 0x7f && point <= 0x9f) ||
	       (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069) ||
	       point == 0xfeff;
}

size_t text_printable_length(const char *text)
{
	size_t length = 0;

	for (;;) {
		uint32_t point;
		size_t step = text_decode(text + length, &point);

		if (!step || is_control(point))
			return length;
		length += step;
	}
}

void text_make_printable(char *text)
{
	for (text += text_printable_length(text); *text; text += text_printable_length(text))
		*text = '?';
}

bool text_to_number(const char *text, uint32_t limit, uint32_t *number)
{
	uint64_t value = 0;

	if (!*text)
		return false;
	for (; *text; text++) {
		if (*text < '0' || *text > '9')
			return false;
		value = value * 10 + (uint64_t)(*text - '0');
		if (value > limit)
			return false;
	}
	*number = (uint32_t)value;
	return true;
}

static int fold(char letter)
{
	return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Levenshtein's, over bytes and blind to ASCII case. Gives up once it must exceed @limit. */
static size_t edit_distance(const char *word, size_t length, const char *other, size_t limit)
{
	size_t row[MAX_WORD + 1];

	for (size_t i = 0; i <= length; i++)
		row[i] = i;
	for (; *other; other++) {
		size_t diagonal = row[0]++;
		size_t least = row[0];

		for (size_t i = 1; i <= length; i++) {
			size_t replaced = diagonal + (fold(word[i - 1]) != fold(*other));

			diagonal = row[i];
			row[i] = smaller(replaced, smaller(row[i], row[i - 1]) + 1);
			least = smaller(least, row[i]);
		}
		if (least > limit)
			return least;
	}
	return row[length];
}

void text_nearest_offer(struct text_nearest *nearest, const char *candidate)
{
	size_t length = strlen(nearest->word);
	size_t limit = nearest->best ? nearest->distance : smaller(length / 3 + 1, 6);
	size_t distance;

	if (length > MAX_WORD)
		return;
	distance = edit_distance(nearest->word, length, candidate, limit);
	if (distance < limit || (distance == limit && !nearest->best)) {
		nearest->best = candidate;
		nearest->distance = distance;
	}
}
