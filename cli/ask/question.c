// SPDX-License-Identifier: Apache-2.0
/* Reads the question from the command line. */
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli/ask/ask.h"
#include "cli/compiler/values.h"
#include "cli/keys/keys.h"
#include "cli/util/arguments.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/credential.h"
#include "common/util/macros.h"
#include "common/util/text.h"

static const struct verb {
	const char *word;
	/* NULL if it takes none. */
	const char *operand;
} verbs[] = {
	[ACTION_READ] = { "read", "PATH" },
	[ACTION_WRITE] = { "write", "PATH" },
	[ACTION_CREATE] = { "create", "PATH" },
	[ACTION_CONNECT] = { "connect", "ADDRESS:PORT or /SOCKET" },
	[ACTION_ACCEPT] = { "accept", "PORT" },
	[ACTION_PEER] = { "peer", "NAME" },
	[ACTION_OUTPUT] = { "output", NULL },
	[ACTION_TERMINAL] = { "terminal", NULL },
	[ACTION_BACKUP] = { "backup", NULL },
	[ACTION_ADD] = { "add", "TAG" },
	[ACTION_REMOVE] = { "remove", "TAG" },
	[ACTION_SIGN] = { "sign", "KEY" },
};

static bool parse_verb(const char *word, struct query *query, struct problem *problem)
{
	struct text_nearest nearest = { .word = word };
	AUTO_FREE char *hint = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		text_nearest_offer(&nearest, verbs[i].word);
		if (strcasecmp(word, verbs[i].word) == 0) {
			query->action = (enum action)i;
			query->verb = verbs[i].word;
			return true;
		}
	}
	hint = hint_text(nearest.best);
	return FAIL(problem, INVALID,
		    "the question is read, write, create, connect, accept, peer, output, terminal, "
		    "backup, add, remove or sign, not '%.100s'%s",
		    word, *hint ? hint : "; or it is host:NAME or https://NAME/PATH");
}

/* A relative path starts from the current directory. */
static bool parse_path(const char *text, char *path, struct problem *problem)
{
	AUTO_FREE char *here = text[0] == '/' || !text[0] ? NULL : getcwd(NULL, 0);
	AUTO_FREE char *whole = format("%s%s%s", here ? here : "", here ? "/" : "", text);

	return policy_parse_path(whole, path, problem);
}

static bool parse_tag(const char *text, char *name, struct problem *problem)
{
	return policy_parse_tag(text, name, problem) &&
	       (!policy_is_family(name) ||
		FAIL(problem, INVALID, "'%s' is a family; ask about a member, such as '%.*sx'",
		     name, (int)strlen(name) - 1, name));
}

static bool parse_object(const char *text, struct query *query, struct problem *problem)
{
	AUTO_FREE char *destination =
		format("%s%s%s", query->verb, text ? ":" : "", text ? text : "");

	if (text && query->action <= ACTION_CREATE)
		return parse_path(text, query->object, problem);
	if (text && query->action == ACTION_SIGN) {
		snprintf(query->object, sizeof(query->object), "%s", text);
		return policy_check_key_name(text, problem);
	}
	if (query->action >= ACTION_ADD)
		return parse_tag(text, query->object, problem);
	if (!policy_parse_destination(destination, &query->destination, problem))
		return false;
	if (query->destination.kind == POLICY_DESTINATION_CONNECT &&
	    query->destination.prefix != 128)
		return FAIL(problem, INVALID, "ask about one address, not a whole network");
	snprintf(query->object, sizeof(query->object), "%s", query->destination.text);
	return true;
}

/* A destination may also be one word, as a policy writes it. */
static bool parse_operands(char **operands, struct query *query, struct problem *problem)
{
	AUTO_FREE char *word = format("%.*s", (int)strcspn(operands[0], ":"), operands[0]);
	const char *joined = strchr(operands[0], ':'), *object = joined ? joined + 1 : NULL;
	const char *operand;

	if (!parse_verb(word, query, problem))
		return false;
	operand = verbs[query->action].operand;
	operands++;
	if (operand && !object && !(object = *operands++))
		return FAIL(problem, INVALID, "%s needs %s", query->verb, operand);
	if (*operands)
		return FAIL(problem, INVALID, "unexpected argument '%.200s'", *operands);
	return parse_object(object, query, problem);
}

static bool parse_id(const char *kind, const char *name, uint32_t *id, struct problem *problem)
{
	SCOPED_ARENA arena = { .budget = 1 << 20 };
	__attribute__((cleanup(who_cache_free))) struct who_cache cache = { .arena = &arena };
	bool prefixed = strncasecmp(name, kind, strlen(kind)) == 0;
	AUTO_FREE char *text = format("%s%s", prefixed ? "" : kind, name);
	const Citadel__Who *who = who_parse(&cache, text, problem);

	if (who)
		*id = who->id;
	return who;
}

/* Those that a login gives. */
static void take_own_groups(struct query *query)
{
	const struct passwd *user = getpwuid(query->uid);
	int count = MAX_GROUPS;

	if (!user)
		return;
	if (getgrouplist(user->pw_name, user->pw_gid, query->groups, &count) < 0)
		count = MAX_GROUPS;
	query->group_count = (size_t)count;
}

static bool parse_ids(const struct arguments *arguments, struct query *query,
		      struct problem *problem)
{
	query->uid = geteuid();
	if (arguments->user && !parse_id("user:", arguments->user, &query->uid, problem))
		return false;
	if (arguments->groups.count > MAX_GROUPS)
		return FAIL(problem, LIMIT, "at most %d groups count", MAX_GROUPS);
	for (size_t i = 0; i < arguments->groups.count; i++)
		if (!parse_id("group:", arguments->groups.items[i],
			      &query->groups[query->group_count++], problem))
			return false;
	if (!arguments->groups.count)
		take_own_groups(query);
	return true;
}

static bool parse_tags(const struct list *given, struct list *tags, struct problem *problem)
{
	char name[POLICY_MAX_TAG_NAME + 1];

	for (size_t i = 0; i < given->count; i++) {
		if (!parse_tag(given->items[i], name, problem))
			return false;
		list_add(tags, name);
	}
	list_sort(tags);
	return true;
}

static bool parse_token(const char *text, struct query *query, struct problem *problem)
{
	const char *key = strncasecmp(text, "key:", 4) == 0 ? text + 4 : text;
	const char *colon = strchr(key, ':');

	if (!colon || !key_from_hex(query->token_key, key, (size_t)(colon - key)))
		return FAIL(problem, INVALID,
			    "--token takes a key of 64 hex digits, a colon and a tag, not '%.200s'",
			    text);
	return parse_tag(colon + 1, query->token_tag, problem);
}

static bool parse_time(const char *text, struct query *query, struct problem *problem)
{
	query->now = (uint64_t)time(NULL);
	return !text || until_parse(text, &query->now, problem) ||
	       FAIL(problem, INVALID,
		    "--at takes a time such as '2030-01-31 12:00', in UTC, not '%.100s'", text);
}

static bool parse(const struct arguments *arguments, struct query *query, struct problem *problem)
{
	if (!(asks_about_site(arguments->operands) ? parse_site_question : parse_operands)(
		    arguments->operands, query, problem))
		return false;
	if (arguments->file_tags.count && query->action > ACTION_CREATE &&
	    query->destination.kind != POLICY_DESTINATION_SOCKET)
		return FAIL(problem, INVALID, "--file-tag is for a question about a path");
	return parse_ids(arguments, query, problem) &&
	       (!arguments->program || parse_path(arguments->program, query->program, problem)) &&
	       parse_tags(&arguments->secrecy, &query->label.secrecy, problem) &&
	       parse_tags(&arguments->integrity, &query->label.integrity, problem) &&
	       parse_tags(&arguments->file_tags, &query->file_tags, problem) &&
	       (!arguments->token || parse_token(arguments->token, query, problem)) &&
	       parse_time(arguments->at, query, problem);
}

int query_parse(const struct arguments *arguments, struct query *query)
{
	struct problem problem;

	if (!arguments->operands[0])
		return wrong_usage(
			arguments->command,
			"those options need a question, such as 'read PATH' or 'output'");
	if (!parse(arguments, query, &problem))
		return wrong_usage(arguments->command, "%s", problem.cause);
	return EXIT_SUCCESS;
}

void names_free(struct names *names)
{
	list_free(&names->secrecy);
	list_free(&names->integrity);
}

void query_free(struct query *query)
{
	names_free(&query->label);
	list_free(&query->file_tags);
}
