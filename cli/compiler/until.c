// SPDX-License-Identifier: Apache-2.0
/* Dates and times as ISO 8601 and SQLite spell them. With no zone they are in UTC. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/compiler/source.h"
#include "cli/compiler/values.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/limits.h"
#include "common/util/macros.h"

#define DIGITS "0123456789"
#define ADVICE "write 'YYYY-MM-DD' or 'YYYY-MM-DD HH:MM:SS', in quotes"

/* Each of these reads on from *at, and returns whether it found what it wanted. */

static bool take_any(const char **at, const char *characters)
{
	if (!**at || !strchr(characters, **at))
		return false;
	++*at;
	return true;
}

static bool take_number(const char **at, int least_digits, int most_digits, int *number)
{
	int digits = 0;

	for (*number = 0; digits < most_digits && isdigit((unsigned char)**at); digits++)
		*number = *number * 10 + *(*at)++ - '0';
	return digits >= least_digits;
}

static bool take_date(const char **at, struct tm *parts)
{
	int least;

	if (!take_number(at, 4, 4, &parts->tm_year))
		return false;
	least = take_any(at, "-/.") ? 1 : 2;
	if (!take_number(at, least, 2, &parts->tm_mon) || take_any(at, "-/.") != (least == 1) ||
	    !take_number(at, least, 2, &parts->tm_mday))
		return false;
	parts->tm_year -= 1900;
	parts->tm_mon--;
	return true;
}

/* A fraction of a second is dropped, so that the row never counts for longer than was written. */
static bool take_time(const char **at, struct tm *parts)
{
	bool colons = (*at)[strspn(*at, DIGITS)] == ':';

	if (!take_number(at, colons ? 1 : 2, 2, &parts->tm_hour))
		return false;
	/* An hour alone. After a space it could be anything, so it needs the T. */
	if (!colons && !isdigit((unsigned char)**at))
		return (*at)[-3] != ' ';
	take_any(at, ":");
	if (!take_number(at, 2, 2, &parts->tm_min))
		return false;
	if (colons ? !take_any(at, ":") : !isdigit((unsigned char)**at))
		return true;
	if (!take_number(at, 2, 2, &parts->tm_sec))
		return false;
	if (take_any(at, ".,"))
		*at += strspn(*at, DIGITS);
	return true;
}

/* All the rest of the text, as seconds east of UTC. */
static bool take_zone(const char *at, int *offset)
{
	int sign, hours, minutes = 0;

	at += strspn(at, " ");
	if (!*at || !strcasecmp(at, "Z") || !strcasecmp(at, "UTC") || !strcasecmp(at, "GMT"))
		return true;
	sign = *at == '-' ? -1 : 1;
	if (!take_any(&at, "+-") || !take_number(&at, 2, 2, &hours))
		return false;
	if ((take_any(&at, ":") || *at) && !take_number(&at, 2, 2, &minutes))
		return false;
	*offset = sign * (hours * 3600 + minutes * 60);
	return !*at && hours < 24 && minutes < 60;
}

static bool take_all(const char *at, struct tm *parts, int *offset)
{
	const char *date_end;

	if (!take_date(&at, parts))
		return false;
	date_end = at;
	at += strspn(at, " ");
	if (take_any(&at, "Tt") || (at > date_end && isdigit((unsigned char)*at)))
		return take_time(&at, parts) && take_zone(at, offset);
	return take_zone(at, offset);
}

/* False if there is no such day or time. 24:00 is the end of the day. */
static bool to_seconds(struct tm parts, int64_t *seconds)
{
	struct tm day = { .tm_year = parts.tm_year,
			  .tm_mon = parts.tm_mon,
			  .tm_mday = parts.tm_mday };
	int time_of_day = parts.tm_hour * 3600 + parts.tm_min * 60 + parts.tm_sec;

	*seconds = (int64_t)timegm(&day) + time_of_day;
	return day.tm_mon == parts.tm_mon && day.tm_mday == parts.tm_mday && parts.tm_min < 60 &&
	       parts.tm_sec <= 60 && time_of_day <= 24 * 3600;
}

/* Word processors make these of a hyphen, and ISO 8601 itself has the minus sign. */
static char *with_plain_marks(const char *text)
{
	static const char *const dashes[] = { "\u2010", "\u2011", "\u2013", "\u2212" };
	char *plain = must(strdup(text)), *end = plain;

	while (*text) {
		size_t length = space_length(text);

		*end = length ? ' ' : *text;
		for (size_t i = 0; i < ARRAY_SIZE(dashes); i++) {
			if (strncmp(text, dashes[i], strlen(dashes[i])) == 0) {
				length = strlen(dashes[i]);
				*end = '-';
			}
		}
		text += length ? length : 1;
		end++;
	}
	*end = '\0';
	return plain;
}

static void add_reading(struct list *readings, int year, int month, int day)
{
	int64_t seconds;

	if (to_seconds((struct tm){ .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day },
		       &seconds))
		list_addf(readings, "%04d-%02d-%02d", year, month, day);
}

/* What a date that ends in its year could mean, such as "2030-01-02' or '2030-02-01"; or "". */
static char *readings_of(const char *at)
{
	AUTO_LIST struct list readings = { 0 };
	int first, second, year;

	if (take_number(&at, 1, 2, &first) && (take_any(&at, "-/.") || strlen(at) == 6) &&
	    take_number(&at, 1, 2, &second) && (take_any(&at, "-/.") || strlen(at) == 4) &&
	    take_number(&at, 4, 4, &year)) {
		add_reading(&readings, year, first, second);
		add_reading(&readings, year, second, first);
	}
	list_sort(&readings);
	return join(readings.items, "' or '");
}

static bool fail_ambiguous(const char *text, struct problem *problem)
{
	AUTO_FREE char *readings = readings_of(text);
	AUTO_FREE char *hint = hint_text(*readings ? readings : NULL);

	return FAIL(problem, INVALID,
		    "until '%.60s' is ambiguous: the year must come first; " ADVICE "%s", text,
		    hint);
}

/* Such as 01022030, which cannot start with its year. */
static bool ends_in_year(const char *text)
{
	AUTO_FREE char *readings = readings_of(text);
	struct tm parts = { 0 };
	int64_t seconds;

	return *readings && !(take_date(&text, &parts) && to_seconds(parts, &seconds));
}

bool until_parse(const char *given, uint64_t *seconds, struct problem *problem)
{
	AUTO_FREE char *text = with_plain_marks(given);
	size_t digits = strspn(text, DIGITS);
	struct tm parts = { 0 };
	int offset = 0;
	int64_t time;

	/* Seconds since 1970, as unixepoch() gives. No date that is written in digits has ten. */
	if (digits == 10 && !text[digits])
		time = strtoll(text, NULL, 10);
	else if ((digits && digits <= 2 && text[digits] && strchr("-/.", text[digits])) ||
		 (digits == 8 && ends_in_year(text)))
		return fail_ambiguous(text, problem);
	else if (!take_all(text, &parts, &offset))
		return FAIL(problem, INVALID, "until '%.60s' is not a date; " ADVICE, text);
	else if (!to_seconds(parts, &time))
		return FAIL(problem, INVALID, "until '%.60s' names no real day or time", text);
	time -= offset;
	if (time <= 0 || time > (int64_t)POLICY_MAX_UNTIL)
		return FAIL(problem, INVALID, "until '%.60s' is not between 1970 and 9999", text);
	*seconds = (uint64_t)time;
	return true;
}
