// SPDX-License-Identifier: Apache-2.0
#include "cli/util/text.h"

#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <sodium.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli/util/list.h"
#include "common/util/text.h"

char *escape(const char *text, size_t size)
{
	AUTO_FREE char *copy = memcpy(must(calloc(size + 1, 1)), text, size);
	char *escaped = must(calloc(size + 1, 4)), *end = escaped;

	for (size_t at = 0; at < size; at++) {
		size_t length = text_printable_length(copy + at);

		end = mempcpy(end, copy + at, length);
		at += length;
		if (at < size)
			end += snprintf(end, 5, "\\x%02x", (unsigned char)copy[at]);
	}
	return escaped;
}

__attribute__((format(printf, 3, 0))) static void put_line(FILE *stream, const char *prefix,
							   const char *pattern, va_list arguments)
{
	char *raw;
	int size = vasprintf(&raw, pattern, arguments);
	AUTO_FREE char *line = must(size < 0 ? NULL : raw);
	AUTO_FREE char *escaped = escape(line, (size_t)size);

	/* Keeps the order of the two streams when they go to one place. */
	if (stream == stderr)
		fflush(stdout);
	fprintf(stream, "%s%s\n", prefix, escaped);
}

void say(const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	put_line(stdout, "", pattern, arguments);
	va_end(arguments);
}

void say_to(FILE *stream, const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	put_line(stream, "", pattern, arguments);
	va_end(arguments);
}

int complain(const char *pattern, ...)
{
	int error = errno;
	va_list arguments;

	va_start(arguments, pattern);
	put_line(stderr, "citadel: ", pattern, arguments);
	va_end(arguments);
	errno = error;
	return -1;
}

int complain_reason(void)
{
	return complain("%s", citadel_reason());
}

char *hint_text(const char *name)
{
	return name ? format("; did you mean '%s'?", name) : must(strdup(""));
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

char *label_text(const struct citadel_label *label)
{
	AUTO_FREE char *secrecy = join(label->secrecy, ",");
	AUTO_FREE char *integrity = join(label->integrity, ",");

	if (*secrecy && *integrity)
		return format("secrecy=%s integrity=%s", secrecy, integrity);
	if (*secrecy)
		return format("secrecy=%s", secrecy);
	return *integrity ? format("integrity=%s", integrity) : format("unlabelled");
}

char *hex_text(const unsigned char *bytes, size_t size)
{
	return sodium_bin2hex(must(malloc(2 * size + 1)), 2 * size + 1, bytes, size);
}

char *key_text(const unsigned char key[CITADEL_KEY_SIZE])
{
	return hex_text(key, CITADEL_KEY_SIZE);
}

char *time_text(uint64_t seconds)
{
	time_t when = (time_t)seconds;
	struct tm parts;
	char text[32];

	if (!gmtime_r(&when, &parts) || !strftime(text, sizeof(text), "%FT%TZ", &parts))
		return format("%" PRIu64, seconds);
	return format("%s", text);
}

static bool has_control(const char *text)
{
	for (;; text++) {
		text += text_printable_length(text);
		if (*text != '\n' && *text != '\t')
			return *text;
	}
}

char *sql_literal(const char *text)
{
	size_t size = strlen(text);
	char *quoted, *copy;

	if (has_control(text)) {
		AUTO_FREE char *hex = hex_text((const unsigned char *)text, size);

		return format("CAST(x'%s' AS TEXT)", hex);
	}
	quoted = must(sqlite3_mprintf("%Q", text));
	copy = must(strdup(quoted));
	sqlite3_free(quoted);
	return copy;
}

const char *user_name(uid_t uid)
{
	static char *name;
	static uid_t name_of;
	const struct passwd *user;

	if (name && name_of == uid)
		return name;
	user = getpwuid(uid);
	replace(&name, user ? format("%s", user->pw_name) : format("%u", uid));
	name_of = uid;
	return name;
}

static char *release_row(const char *tag, const char *destination)
{
	AUTO_FREE char *user = format("user:%s", user_name(geteuid()));
	AUTO_FREE char *who = sql_literal(user);
	AUTO_FREE char *name = sql_literal(tag);

	return format("INSERT INTO releases (who, tag, destination) VALUES (%s, %s, '%s');", who,
		      name, destination);
}

char *output_release_row(const char *tag)
{
	return release_row(tag, "output");
}

static void suggest_rows(const char *const *tags, const char *destination)
{
	for (; *tags; tags++) {
		AUTO_FREE char *row = release_row(*tags, destination);

		say_to(stderr, "  %s", row);
	}
}

void suggest_output_rows(const char *const *tags, bool terminal)
{
	suggest_rows(tags, "output");
	if (!terminal)
		return;
	say_to(stderr, "Or, narrower, for a terminal but no file or pipe:");
	suggest_rows(tags, "terminal");
}

json_t *json_of_bytes(const char *text, size_t size)
{
	json_t *string = json_stringn(text, size);
	AUTO_FREE char *escaped = string ? NULL : escape(text, size);

	return string ? string : must(json_string(escaped));
}

json_t *json_of_text(const char *text)
{
	return text && *text ? json_of_bytes(text, strlen(text)) : json_null();
}

json_t *json_of_hex(const unsigned char *bytes, size_t size)
{
	AUTO_FREE char *hex = size ? hex_text(bytes, size) : NULL;

	return json_of_text(hex);
}

json_t *json_of_key(const unsigned char key[CITADEL_KEY_SIZE])
{
	AUTO_FREE char *text = key ? key_text(key) : NULL;

	return json_of_text(text);
}

json_t *json_of_time(uint64_t seconds)
{
	AUTO_FREE char *text = seconds ? time_text(seconds) : NULL;

	return json_of_text(text);
}

json_t *json_of_list(const char *const *items)
{
	json_t *array = must(json_array());

	for (; items && *items; items++)
		json_array_append_new(array, json_of_text(*items));
	return array;
}

json_t *json_of_label(const struct citadel_label *label)
{
	return must(json_pack("{so so}", "secrecy", json_of_list(label->secrecy), "integrity",
			      json_of_list(label->integrity)));
}

json_t *json_of_labelling(const struct citadel_labelling *labelling)
{
	return must(json_pack("{sI sI sI sI sI sI}", "changed", (json_int_t)labelling->changed,
			      "unchanged", (json_int_t)labelling->unchanged, "busy",
			      (json_int_t)labelling->busy, "failed", (json_int_t)labelling->failed,
			      "links_out", (json_int_t)labelling->links_out, "named_outside",
			      (json_int_t)labelling->named_outside));
}

void print_json(json_t *value)
{
	json_dumpf(must(value), stdout, JSON_ENSURE_ASCII | JSON_INDENT(2));
	putchar('\n');
	json_decref(value);
}

void print_json_item(json_t *value)
{
	json_dumpf(must(value), stdout, JSON_ENSURE_ASCII);
	json_decref(value);
}
