/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Sites: the destinations that name a host, `host:` and `https://`. A row and a job's request go
 * through the same functions here, so that they are compared in one spelling.
 */
#ifndef CITADEL_COMMON_ROWS_SITE_H
#define CITADEL_COMMON_ROWS_SITE_H

#include "common/rows/limits.h"
#include "common/util/problem.h"

#define POLICY_HTTPS_PORT 443
/* How the refusal of a name that is not ASCII starts. The name follows, in quotes. */
#define POLICY_INTERNATIONAL_NAME "write the international name"

enum {
	POLICY_GET = 1,
	POLICY_HEAD = 2,
	POLICY_POST = 4,
	POLICY_PUT = 8,
	POLICY_PATCH = 16,
	POLICY_DELETE = 32,
	POLICY_OPTIONS = 64,
	/* Any that has no name here. Only a row with no methods covers it. */
	POLICY_OTHER_METHOD = 128,
	POLICY_ANY_METHOD = 255,
};

struct policy_site {
	/* In lower case, with no final dot. In a row it may start with "*.". */
	char name[POLICY_MAX_HOST_NAME + 1];
	uint16_t port;
	uint8_t methods;
	/* "" for `host:`. Otherwise it starts with a slash. */
	char path[POLICY_MAX_URL_PATH + 1];
};

/* Does @text seem meant as a site, rightly spelt or not? */
bool policy_looks_like_site(const char *text);

/* Is a destination, in its canonical spelling, an `https://` one? */
bool policy_names_requests(const char *destination);

/* @text has no control character, and no space at either end. */
MUST_CHECK bool policy_parse_site(const char *text, struct policy_site *site,
				  struct problem *problem);

void policy_spell_site(const struct policy_site *site, char text[POLICY_MAX_DESTINATION + 1]);

MUST_CHECK bool policy_parse_host_name(const char *text, char name[POLICY_MAX_HOST_NAME + 1],
				       struct problem *problem);

static inline bool policy_is_wildcard(const char *name)
{
	return name[0] == '*';
}

/* Refuses a path that a server could take for another than its segments suggest. */
MUST_CHECK bool policy_parse_url_path(const char *text, char path[POLICY_MAX_URL_PATH + 1],
				      struct problem *problem);

/* Of a request's method, in which case matters. 0 for one that is never allowed. */
uint8_t policy_method(const char *word);

/* Does @row cover all that @other does? */
bool policy_site_covers(const struct policy_site *row, const struct policy_site *other);

#endif
