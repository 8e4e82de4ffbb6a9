// SPDX-License-Identifier: Apache-2.0
/* Reads a question about a site. Unlike a row, it may be any request that a program could make. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cli/ask/ask.h"
#include "cli/compiler/source.h"
#include "cli/compiler/values.h"
#include "cli/util/memory.h"

#define SCHEME "https://"

/* The operands as one text, without a `connect` before it. */
static char *text_of(char **operands)
{
	bool verb = operands[1] && strcasecmp(operands[0], "connect") == 0;
	AUTO_FREE char *text = join((const char *const *)operands + verb, " ");

	return trimmed(text);
}

bool asks_about_site(char **operands)
{
	AUTO_FREE char *text = text_of(operands);
	const char *scheme = strstr(text, "://");
	size_t word = strcspn(text, " :");

	/* A tag or a path may look like a URL. */
	for (const char *const *verb = (const char *[]){ "read", "write", "create", "connect",
							 "add", "remove", "sign", NULL };
	     *verb; verb++)
		if (strlen(*verb) == word && strncasecmp(text, *verb, word) == 0)
			return false;
	return scheme || strncasecmp(text, "host:", 5) == 0 ||
	       (!operands[1] && policy_looks_like_site(text));
}

static bool parse_method(const char *text, size_t length, struct query *query,
			 struct problem *problem)
{
	AUTO_FREE char *given = format("%.*s", (int)length, text), *word = trimmed(given);
	bool plain = strlen(word) <= MAX_METHOD;

	for (char *letter = word; *letter; letter++) {
		*letter = (char)toupper((unsigned char)*letter);
		plain = plain && (isupper((unsigned char)*letter) || *letter == '-');
	}
	if (!plain)
		return FAIL(problem, INVALID, "ask about one method, such as GET, not '%.100s'",
			    given);
	snprintf(query->method, sizeof(query->method), "%s", *word ? word : "GET");
	return true;
}

static bool parse_place(const char *text, struct query *query, struct problem *problem)
{
	if (!policy_parse_destination(text, &query->destination, problem) ||
	    !policy_parse_site(query->destination.text, &query->site, problem))
		return suggest_ascii_name(problem);
	snprintf(query->object, sizeof(query->object), "%s", query->destination.text);
	return !policy_is_wildcard(query->site.name) ||
	       FAIL(problem, INVALID, "ask about one host, such as 'www%s'", query->site.name + 1);
}

/* No row looks at the query or the fragment. A path that the gateway refuses is left to it. */
static bool parse_url(const char *url, struct query *query, struct problem *problem)
{
	size_t start = strlen(SCHEME) + strcspn(url + strlen(SCHEME), "/?#");
	AUTO_FREE char *origin = format("%.*s", (int)start, url), *place = NULL;
	AUTO_FREE char *path = format("%.*s", (int)strcspn(url + start, "?#"), url + start);
	char canonical[POLICY_MAX_URL_PATH + 1];
	struct problem unused;

	if (strlen(path) > POLICY_MAX_URL_PATH)
		return FAIL(problem, LIMIT, "the path is longer than %d bytes",
			    POLICY_MAX_URL_PATH);
	if (!parse_place(origin, query, problem))
		return false;
	place = format("%.*s", (int)strlen(query->object) - 1, query->object);
	snprintf(query->site.path, sizeof(query->site.path), "%s", *path ? path : "/");
	snprintf(query->object, sizeof(query->object), "%s %s%s", query->method, place,
		 policy_parse_url_path(query->site.path, canonical, &unused) ? canonical : path);
	return true;
}

bool parse_site_question(char **operands, struct query *query, struct problem *problem)
{
	AUTO_FREE char *text = text_of(operands);
	const char *url = strcasestr(text, SCHEME);

	query->action = ACTION_CONNECT;
	query->verb = "connect";
	if (!url || memchr(text, ':', (size_t)(url - text)))
		return parse_place(text, query, problem);
	return parse_method(text, (size_t)(url - text), query, problem) &&
	       parse_url(url, query, problem);
}
