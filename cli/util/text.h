/* SPDX-License-Identifier: Apache-2.0 */
/* Everything that the CLI prints. Any string may be hostile, so whole lines are escaped. */
#ifndef CITADEL_CLI_UTIL_TEXT_H
#define CITADEL_CLI_UTIL_TEXT_H

#include <citadel/citadel.h>
#include <jansson.h>
#include <stdio.h>

#include "cli/util/memory.h"

/* Spells control characters and bytes that are not UTF-8 as \xNN. */
char *escape(const char *text, size_t size);

/* "; did you mean 'NAME'?", or "" if `name` is NULL. */
char *hint_text(const char *name);

/* These escape the line and add its end. */
void say(const char *pattern, ...) PRINTF(1);
void say_to(FILE *stream, const char *pattern, ...) PRINTF(2);
/* To standard error, after "citadel: ". Returns -1, and keeps errno. */
int complain(const char *pattern, ...) PRINTF(1);
/* Complains of the library's latest failure. */
int complain_reason(void);

/* "s" unless `count` is 1. */
const char *plural(uint64_t count);
char *label_text(const struct citadel_label *label);
char *hex_text(const unsigned char *bytes, size_t size);
char *key_text(const unsigned char key[CITADEL_KEY_SIZE]);
/* As 2030-01-31T12:00:00Z. */
char *time_text(uint64_t seconds);
/* An SQL expression for exactly this text, safe to show. */
char *sql_literal(const char *text);
/* The user's name, or number if there is none. Valid until it is asked about another user. */
const char *user_name(uid_t uid);
/* The statement that releases `tag` to this user's `output`. */
char *output_release_row(const char *tag);
/* Prints one for each of `tags` to standard error; and if `terminal`, the narrower rows too. */
void suggest_output_rows(const char *const *tags, bool terminal);

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* A string that is not UTF-8 is escaped as for a terminal. */
json_t *json_of_bytes(const char *text, size_t size);
/* These give null for NULL, and for "". */
json_t *json_of_text(const char *text);
json_t *json_of_hex(const unsigned char *bytes, size_t size);
json_t *json_of_key(const unsigned char key[CITADEL_KEY_SIZE]);
json_t *json_of_time(uint64_t seconds);
json_t *json_of_list(const char *const *items);
json_t *json_of_label(const struct citadel_label *label);
json_t *json_of_labelling(const struct citadel_labelling *labelling);
/* These print in ASCII and release `value`: a whole document, or one line's worth with no end. */
void print_json(json_t *value);
void print_json_item(json_t *value);

#endif
