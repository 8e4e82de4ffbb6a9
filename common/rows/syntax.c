// SPDX-License-Identifier: Apache-2.0
#include "common/rows/syntax.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/rows/site.h"
#include "common/util/text.h"

#define SPACES " \t\r\n"

bool policy_check_text(const char *what, const char *text, size_t limit, const char *also,
		       struct problem *problem)
{
	const char *rest = text + text_printable_length(text);
	uint32_t point;

	if (strlen(text) > limit)
		return FAIL(problem, LIMIT, "%s '%.40s...' is longer than %zu bytes", what, text,
			    limit);
	while (*rest && strchr(also, *rest))
		rest += 1 + text_printable_length(rest + 1);
	if (!*rest)
		return true;
	if (!text_decode(rest, &point))
		return FAIL(problem, INVALID, "%s '%.200s' is not valid UTF-8", what, text);
	return FAIL(problem, INVALID, "%s '%.200s' holds the control character U+%04X", what, text,
		    point);
}

bool policy_copy_trimmed(const char *what, const char *text, char *copy, size_t limit,
			 struct problem *problem)
{
	size_t length;

	text += strspn(text, SPACES);
	length = strlen(text);
	while (length && strchr(SPACES, text[length - 1]))
		length--;
	if (!length)
		return FAIL(problem, INVALID, "%s is empty", what);
	if (length > limit)
		return FAIL(problem, LIMIT, "%s '%.40s...' is longer than %zu bytes", what, text,
			    limit);
	memcpy(copy, text, length);
	copy[length] = '\0';
	return policy_check_text(what, copy, limit, "", problem);
}

bool policy_parse_tag(const char *text, char name[POLICY_MAX_TAG_NAME + 1], struct problem *problem)
{
	const char *star;

	if (!policy_copy_trimmed("the tag name", text, name, POLICY_MAX_TAG_NAME, problem))
		return false;
	star = strchr(name, '*');
	if (star && (star[1] || star - name < 2 || star[-1] != '/'))
		return FAIL(
			problem, INVALID,
			"the tag name '%s' holds '*', which can only end a family, as in 'customer/*'",
			name);
	return true;
}

bool policy_is_family(const char *name)
{
	return strchr(name, '*');
}

bool policy_family_of(const char *name, char family[POLICY_MAX_TAG_NAME + 1])
{
	const char *slash = strrchr(name, '/');

	if (!slash || !slash[1] || policy_is_family(name) || slash - name + 2 > POLICY_MAX_TAG_NAME)
		return false;
	memcpy(mempcpy(family, name, (size_t)(slash + 1 - name)), "*", 2);
	return true;
}

bool policy_parse_peer_name(const char *text, char name[POLICY_MAX_PEER_NAME + 1],
			    struct problem *problem)
{
	if (!policy_copy_trimmed("the peer's name", text, name, POLICY_MAX_PEER_NAME, problem))
		return false;
	for (char *letter = name; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")] || name[0] == '-' ||
	    name[strlen(name) - 1] == '-')
		return FAIL(
			problem, INVALID,
			"the peer's name '%s' must be letters and digits, with hyphens only inside it",
			name);
	return true;
}

bool policy_parse_path(const char *text, char path[POLICY_MAX_PATH + 1], struct problem *problem)
{
	char copy[POLICY_MAX_PATH + 1];
	char *rest = copy;
	char *end = path;

	if (!policy_copy_trimmed("the path", text, copy, POLICY_MAX_PATH, problem))
		return false;
	if (copy[0] != '/')
		return FAIL(problem, INVALID, "the path '%.200s' must start with '/'", copy);
	while (rest) {
		const char *name = strsep(&rest, "/");

		if (strcmp(name, "..") == 0)
			return FAIL(problem, INVALID, "the path '%.200s' must not hold '..'", text);
		if (*name && strcmp(name, ".") != 0) {
			*end++ = '/';
			end = mempcpy(end, name, strlen(name));
		}
	}
	if (end == path)
		*end++ = '/';
	*end = '\0';
	/* Its canonical spelling would be trimmed into the name of another file. */
	if (end[-1] == ' ')
		return FAIL(problem, INVALID, "the path '%.200s' must not end in a space", path);
	return true;
}

void policy_spell_endpoint(struct policy_destination *destination)
{
	char *end = destination->kind == POLICY_DESTINATION_ACCEPT
			    ? stpcpy(destination->text, "accept")
			    : policy_put_network(stpcpy(destination->text, "connect:"),
						 destination->address, destination->prefix);

	*end++ = ':';
	*policy_put_number(end, destination->port) = '\0';
}

/* ADDRESS[/PREFIX]:PORT. Cuts up @text. */
static bool parse_connect(char *text, struct policy_destination *destination,
			  struct problem *problem)
{
	char *colon = strrchr(text, ':');
	char name[POLICY_MAX_HOST_NAME + 1];
	struct problem unused;
	uint8_t written[16];

	if (!colon || strchr(colon, ']'))
		return FAIL(
			problem, INVALID,
			"'connect:%.100s' has no port; write connect:ADDRESS:PORT or connect:/SOCKET",
			text);
	*colon = '\0';
	if (policy_parse_host_name(text, name, &unused))
		return FAIL(
			problem, INVALID,
			"'%.100s' is not an address such as 192.0.2.1 or [2001:db8::1]; host names are not looked up; for an isolated run, write 'host:%s:%.10s'",
			text, name, colon + 1);
	if (!policy_parse_network(text, destination->address, &destination->prefix, problem) ||
	    !policy_parse_port(colon + 1, &destination->port, problem))
		return false;
	memcpy(written, destination->address, sizeof(written));
	policy_address_mask(destination->address, destination->prefix);
	policy_spell_endpoint(destination);
	/* Rounding down would release to more than the writer may have meant. */
	if (memcmp(written, destination->address, sizeof(written)) != 0)
		return FAIL(problem, INVALID,
			    "the address has bits set beyond its prefix; did you mean '%.100s'?",
			    destination->text);
	return true;
}

static bool parse_file(const char *word, const char *text, struct policy_destination *destination,
		       struct problem *problem)
{
	destination->path_offset =
		(size_t)snprintf(destination->text, sizeof(destination->text), "%s:", word);
	return policy_parse_path(text, destination->text + destination->path_offset, problem);
}

static bool parse_after_word(const char *word, char *rest, struct policy_destination *destination,
			     struct problem *problem)
{
	rest += strspn(rest, SPACES);
	if (destination->kind == POLICY_DESTINATION_PEER)
		return policy_parse_peer_name(rest, stpcpy(destination->text, POLICY_PEER_PREFIX),
					      problem);
	if (destination->kind == POLICY_DESTINATION_CONNECT && rest[0] == '/')
		destination->kind = POLICY_DESTINATION_SOCKET;
	if (destination->kind == POLICY_DESTINATION_CONNECT)
		return parse_connect(rest, destination, problem);
	if (destination->kind != POLICY_DESTINATION_ACCEPT)
		return parse_file(word, rest, destination, problem);
	if (!policy_parse_port(rest, &destination->port, problem))
		return false;
	policy_spell_endpoint(destination);
	return true;
}

static const struct destination_form {
	const char *word;
	enum policy_destination_kind kind;
	/* What follows the word, for messages. */
	const char *rest;
} forms[] = {
	{ "connect", POLICY_DESTINATION_CONNECT, ":ADDRESS:PORT" },
	{ "accept", POLICY_DESTINATION_ACCEPT, ":PORT" },
	{ "directory", POLICY_DESTINATION_DIRECTORY, ":PATH" },
	{ "peer", POLICY_DESTINATION_PEER, ":NAME" },
	{ "output", POLICY_DESTINATION_OUTPUT, "" },
	{ "terminal", POLICY_DESTINATION_TERMINAL, "" },
	{ "backup", POLICY_DESTINATION_BACKUP, "" },
	{ "anywhere", POLICY_DESTINATION_ANYWHERE, "" },
};

static const struct destination_form *find_form(const char *word, struct problem *problem)
{
	struct text_nearest nearest = { .word = word };

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (strcasecmp(word, forms[i].word) == 0)
			return &forms[i];
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		text_nearest_offer(&nearest, forms[i].word);
	text_nearest_offer(&nearest, "host");
	if (nearest.best)
		problem_set(problem, CITADEL__CODE__CODE_INVALID,
			    "'%.100s' is no kind of destination or source; did you mean '%s'?",
			    word, nearest.best);
	else
		problem_set(
			problem, CITADEL__CODE__CODE_INVALID,
			"'%.100s' is no kind of destination or source; use connect:, accept:, directory:, terminal, backup, output or anywhere, or for an isolated run host:NAME or https://NAME/, or for a shared network peer:NAME",
			word);
	return NULL;
}

/* "connect:///run/socket" is a path with too many slashes. */
static bool starts_with_form(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (strncasecmp(text, forms[i].word, strlen(forms[i].word)) == 0 &&
		    text[strlen(forms[i].word)] == ':')
			return true;
	return false;
}

static bool parse_site(const char *text, struct policy_destination *destination,
		       struct problem *problem)
{
	struct policy_site site;

	if (!policy_parse_site(text, &site, problem))
		return false;
	*destination =
		(struct policy_destination){ .kind = POLICY_DESTINATION_SITE, .port = site.port };
	policy_spell_site(&site, destination->text);
	return true;
}

bool policy_parse_destination(const char *text, struct policy_destination *destination,
			      struct problem *problem)
{
	char word[POLICY_MAX_DESTINATION + 1];
	const struct destination_form *form;
	char *rest = word;

	if (!policy_copy_trimmed("the destination or source", text, word, POLICY_MAX_DESTINATION,
				 problem))
		return false;
	if (policy_looks_like_site(word) && !starts_with_form(word))
		return parse_site(word, destination, problem);
	strsep(&rest, ":");
	for (size_t length = strlen(word); length && word[length - 1] == ' '; length--)
		word[length - 1] = '\0';
	form = find_form(word, problem);
	if (!form)
		return false;
	if (!rest != !*form->rest)
		return FAIL(problem, INVALID, "'%.200s' should have the form %s%s", text,
			    form->word, form->rest);
	*destination = (struct policy_destination){ .kind = form->kind };
	if (rest)
		return parse_after_word(form->word, rest, destination, problem);
	(void)snprintf(destination->text, sizeof(destination->text), "%s", form->word);
	return true;
}
