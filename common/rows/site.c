// SPDX-License-Identifier: Apache-2.0
#include "common/rows/site.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/rows/address.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZ" LETTERS DIGITS "-._~"
/* A path may hold these as they are, and they then mean something else than their escapes. */
#define DELIMITERS "/!$&'()+,;=:@"
#define MAX_LABEL 63

/* In the order of their bits. */
static const char *const methods[] = { "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS" };

uint8_t policy_method(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (strcmp(word, methods[i]) == 0)
			return (uint8_t)(1U << i);
	/* The first two echo the request, and the last asks for a tunnel. */
	if (strcasecmp(word, "TRACE") == 0 || strcasecmp(word, "TRACK") == 0 ||
	    strcasecmp(word, "CONNECT") == 0)
		return 0;
	return POLICY_OTHER_METHOD;
}

/* A resolver takes such a name for an address, as it does 127.1 or 0x7f000001. */
static bool ends_in_number(const char *name)
{
	const char *dot = strrchr(name, '.'), *last = dot ? dot + 1 : name;

	if (strncmp(last, "0x", 2) == 0)
		return !last[2 + strspn(last + 2, DIGITS "abcdef")];
	return !last[strspn(last, DIGITS)];
}

bool policy_parse_host_name(const char *text, char name[POLICY_MAX_HOST_NAME + 1],
			    struct problem *problem)
{
	size_t length = strlen(text);

	length -= length && text[length - 1] == '.';
	if (length > POLICY_MAX_HOST_NAME)
		return FAIL(problem, LIMIT, "the host name '%.40s...' is longer than %d bytes",
			    text, POLICY_MAX_HOST_NAME);
	for (size_t i = 0; i < length; i++) {
		if (!isascii(text[i]))
			return FAIL(problem, INVALID,
				    POLICY_INTERNATIONAL_NAME " '%s' in ASCII, as DNS has it",
				    text);
		name[i] = (char)tolower(text[i]);
	}
	name[length] = '\0';
	for (const char *label = name + (strncmp(name, "*.", 2) == 0 ? 2 : 0);; label++) {
		size_t size = strspn(label, LETTERS DIGITS "-_");

		label += size;
		if (!size || size > MAX_LABEL || (*label && *label != '.'))
			return FAIL(
				problem, INVALID,
				"'%s' is not a host name such as example.com or *.example.com%s",
				text, *name == '[' ? "; for an address, use connect:" : "");
		if (!*label)
			break;
	}
	return !ends_in_number(name) ||
	       FAIL(problem, INVALID,
		    "'%s' is an address and not a host name; use connect:ADDRESS:PORT", text);
}

/* The byte that an escape at @text stands for, or -1 if there is none. */
static int escaped_byte(const char *text)
{
	if (text[0] != '%' || !isxdigit((unsigned char)text[1]) ||
	    !isxdigit((unsigned char)text[2]))
		return -1;
	return (int)strtol((char[]){ text[1], text[2], 0 }, NULL, 16);
}

/* Servers differ in how often they undo escapes, and in what they take for a slash or a dot. */
static bool is_ambiguous(const char *path)
{
	char plain[POLICY_MAX_URL_PATH + 1] = "", *rest = plain;
	size_t length = 0;

	for (; *path; path++) {
		int byte;

		plain[length++] = *path;
		while (length >= 3 && (byte = escaped_byte(plain + length - 3)) >= 0) {
			/* The last two only start over-long UTF-8. */
			if (byte < ' ' || byte == 0xc0 || byte == 0xc1)
				return true;
			length -= 2;
			plain[length - 1] = (char)byte;
		}
	}
	plain[length] = '\0';
	while (rest) {
		const char *segment = strsep(&rest, "/\\");

		if (*segment == '.' && strspn(segment, ". ") == strcspn(segment, ";?#"))
			return true;
	}
	return false;
}

bool policy_parse_url_path(const char *text, char path[POLICY_MAX_URL_PATH + 1],
			   struct problem *problem)
{
	char *end = path;

	if (text[0] != '/')
		return FAIL(problem, INVALID, "the path '%.100s' must start with '/'", text);
	for (const char *at = text; *at; at++) {
		int escaped = escaped_byte(at), byte = escaped < 0 ? (unsigned char)*at : escaped;
		bool plain = byte && strchr(escaped < 0 ? UNRESERVED DELIMITERS : UNRESERVED, byte);

		if (end - path + (plain ? 1 : 3) > POLICY_MAX_URL_PATH)
			return FAIL(problem, LIMIT, "the path '%.40s...' is longer than %d bytes",
				    text, POLICY_MAX_URL_PATH);
		if (plain)
			*end++ = (char)byte;
		else
			end += snprintf(end, 4, "%%%02X", (uint8_t)byte);
		at += escaped < 0 ? 0 : 2;
	}
	*end = '\0';
	return !is_ambiguous(path) ||
	       FAIL(problem, INVALID,
		    "the path '%.100s' has a '.' or '..' segment or a control character, so a server could read it as another",
		    text);
}

/* Cuts up @text. */
static bool parse_methods(char *text, uint8_t *set, struct problem *problem)
{
	*set = 0;
	while (text) {
		char *word = strsep(&text, ", ");
		uint8_t method;

		for (char *letter = word; *letter; letter++)
			*letter = (char)toupper((unsigned char)*letter);
		method = *word ? policy_method(word) : 0;
		if (*word && !method)
			return FAIL(problem, INVALID, "the gateway never allows %s", word);
		if (method == POLICY_OTHER_METHOD)
			return FAIL(
				problem, INVALID,
				"'%.40s' is not one of GET, HEAD, POST, PUT, PATCH, DELETE and OPTIONS; name no method to allow any",
				word);
		*set |= method;
	}
	return *set || FAIL(problem, INVALID, "there is a comma, but no method, before https://");
}

/* NAME[:PORT]. Cuts up @text. */
static bool parse_authority(char *text, uint16_t usual_port, struct policy_site *site,
			    struct problem *problem)
{
	const char *name = *text == '[' ? strsep(&text, "") : strsep(&text, ":");

	site->port = usual_port;
	return policy_parse_host_name(name, site->name, problem) &&
	       (!text || policy_parse_port(text, &site->port, problem));
}

/* For what is not a site, but shows which was meant. Cuts up @rest, which follows any scheme. */
static bool suggest(const char *scheme, char *rest, struct problem *problem)
{
	bool ssh = strcasestr(scheme, "ssh") || (!*scheme && strncmp(rest, "git@", 4) == 0);
	bool https = !ssh && (!*scheme || strcasecmp(scheme, "https") == 0);
	char *authority = strsep(&rest, "/?#"), *user = strrchr(authority, '@');
	struct policy_site site;

	authority = user ? user + 1 : authority;
	/* As in git@example.com:owner/repository. */
	if (ssh && !*scheme)
		authority = strsep(&authority, ":");
	if (!parse_authority(authority, ssh ? 22 : https ? POLICY_HTTPS_PORT : 0, &site, problem))
		return false;
	if (!site.port && strcasecmp(scheme, "http") == 0)
		site.port = 80;
	if (!site.port)
		return FAIL(problem, INVALID,
			    "of URLs, only https:// is a destination; write 'host:%s:PORT'",
			    site.name);
	if (!https)
		return FAIL(problem, INVALID,
			    "of URLs, only https:// is a destination; did you mean 'host:%s:%u'?",
			    site.name, site.port);
	if (site.port != POLICY_HTTPS_PORT)
		return FAIL(problem, INVALID,
			    "did you mean 'host:%s:%u', or 'https://%s:%u/%.200s'?", site.name,
			    site.port, site.name, site.port, rest ? strsep(&rest, "?#") : "");
	return FAIL(problem, INVALID, "did you mean 'host:%s', or 'https://%s/%.200s'?", site.name,
		    site.name, rest ? strsep(&rest, "?#") : "");
}

/* What follows "https://". Cuts up @rest. */
static bool parse_url(char *rest, struct policy_site *site, struct problem *problem)
{
	size_t length = strcspn(rest, "/?#"), kept = strcspn(rest, "?#");
	const char *path = rest[length] ? rest + length : "/";
	const char *star = strchr(path, '*');

	if (memchr(rest, '@', length))
		return FAIL(problem, INVALID,
			    "a destination takes no user or password; use a row of credentials");
	if (rest[kept])
		return FAIL(
			problem, INVALID,
			"a row ignores the query and the fragment; did you mean 'https://%.*s'?",
			(int)kept, rest);
	if (star)
		return FAIL(
			problem, INVALID,
			"a path covers all below it, and takes no '*'; did you mean 'https://%.*s'?",
			(int)((char *)memrchr(rest, '/', (size_t)(star - rest)) + 1 - rest), rest);
	if (!policy_parse_url_path(path, site->path, problem))
		return false;
	rest[length] = '\0';
	return parse_authority(rest, POLICY_HTTPS_PORT, site, problem);
}

/* What follows "host:", or NULL. */
static const char *after_host(const char *text)
{
	if (strncasecmp(text, "host", 4) != 0)
		return NULL;
	text += 4 + strspn(text + 4, " ");
	return *text == ':' ? text + 1 + strspn(text + 1, " ") : NULL;
}

bool policy_looks_like_site(const char *text)
{
	size_t word = strcspn(text, ":/");

	return after_host(text) || memchr(text, '.', word) || strncmp(text + word, "://", 3) == 0;
}

bool policy_names_requests(const char *destination)
{
	return strstr(destination, "https://");
}

bool policy_parse_site(const char *text, struct policy_site *site, struct problem *problem)
{
	char copy[POLICY_MAX_DESTINATION + 1], *rest, *scheme;
	const char *host = after_host(text);

	(void)snprintf(copy, sizeof(copy), "%s", host ? host : text);
	site->methods = POLICY_ANY_METHOD;
	site->path[0] = '\0';
	rest = strstr(copy, "://");
	if (!rest)
		return host && !strpbrk(copy, "/@")
			       ? parse_authority(copy, POLICY_HTTPS_PORT, site, problem)
			       : suggest("", copy, problem);
	*rest = '\0';
	rest += strlen("://");
	scheme = strrchr(copy, ' ');
	if (scheme)
		*scheme++ = '\0';
	if (host || strcasecmp(scheme ? scheme : copy, "https") != 0)
		return suggest(scheme ? scheme : copy, rest, problem);
	return (!scheme || parse_methods(copy, &site->methods, problem)) &&
	       parse_url(rest, site, problem);
}

void policy_spell_site(const struct policy_site *site, char text[POLICY_MAX_DESTINATION + 1])
{
	char *end = text;

	if (*site->path && !(site->methods & POLICY_OTHER_METHOD)) {
		for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
			if (site->methods & 1U << i)
				end = stpcpy(stpcpy(end, methods[i]), ",");
		end[-1] = ' ';
	}
	end = stpcpy(stpcpy(end, *site->path ? "https://" : "host:"), site->name);
	if (site->port != POLICY_HTTPS_PORT)
		end = policy_put_number(stpcpy(end, ":"), site->port);
	stpcpy(end, site->path);
}

static bool name_covers(const char *row, const char *name)
{
	size_t length = strlen(name), suffix = strlen(row + 1);

	if (!policy_is_wildcard(row))
		return strcmp(row, name) == 0;
	return length > suffix && strcmp(name + length - suffix, row + 1) == 0;
}

/* By whole segments, whether or not @row ends in a slash. */
static bool path_covers(const char *row, const char *path)
{
	size_t length = strlen(row) - (row[strlen(row) - 1] == '/');

	return *path && strncmp(row, path, length) == 0 && (!path[length] || path[length] == '/');
}

bool policy_site_covers(const struct policy_site *row, const struct policy_site *other)
{
	unsigned int allowed = row->methods | (row->methods & POLICY_GET ? POLICY_HEAD : 0);

	return row->port == other->port && name_covers(row->name, other->name) &&
	       (!*row->path ||
		(path_covers(row->path, other->path) && !(other->methods & ~allowed)));
}
