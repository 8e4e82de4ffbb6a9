// SPDX-License-Identifier: Apache-2.0
#include "common/policy/advice.h"

#include <stdio.h>
#include <string.h>

#include "common/policy/peers.h"
#include "common/policy/privileges.h"
#include "common/policy/rules.h"
#include "common/policy/sites.h"
#include "common/policy/tag_set.h"
#include "common/policy/tags.h"
#include "common/rows/syntax.h"

/* The path that was refused, or "" if there is none or it holds a NUL. */
static char *object_path(const Citadel__Refusal *refusal, struct arena *arena)
{
	ProtobufCBinaryData object = refusal->object;

	if (!object.len || object.data[0] != '/' || memchr(object.data, '\0', object.len))
		return "";
	return arena_printf(arena, "%.*s", (int)object.len, object.data);
}

/* Does a policy have a way to write exactly @path? */
static bool is_spellable(const char *path)
{
	char canonical[POLICY_MAX_PATH + 1];
	struct problem problem;

	return policy_parse_path(path, canonical, &problem) && strcmp(path, canonical) == 0;
}

static void drop_last_name(char *path)
{
	char *slash = strrchr(path, '/');

	slash[slash == path] = '\0';
}

/*
 * The object of a CREATE is a directory, and so is one whose path ends in a slash. If a policy
 * cannot spell the directory, the narrowest tree is that of the nearest parent that it can.
 */
static char *spell_directory(const Citadel__Refusal *refusal, struct arena *arena)
{
	char *path = object_path(refusal, arena);

	if (!*path)
		return "";
	if (refusal->question->operation != CITADEL__OPERATION__OPERATION_CREATE)
		drop_last_name(path);
	while (!is_spellable(path))
		drop_last_name(path);
	return arena_printf(arena, "directory:%s", path);
}

static char *spell_socket(const Citadel__Refusal *refusal, struct arena *arena)
{
	const char *path = object_path(refusal, arena);

	if (!is_spellable(path) || strlen(path) > POLICY_MAX_SOCKET_PATH)
		return "";
	return arena_printf(arena, "connect:%s", path);
}

static char *spell_endpoint(const Citadel__Destination *destination,
			    enum policy_destination_kind kind, struct arena *arena)
{
	/* With no initializer, which would clear 4 KiB of text for each release. */
	struct policy_destination endpoint;

	endpoint.kind = kind;
	endpoint.prefix = 128;
	endpoint.port = (uint16_t)destination->port;
	if (!destination->port || destination->port > UINT16_MAX)
		return "";
	if (kind == POLICY_DESTINATION_CONNECT) {
		if (destination->address.len != sizeof(endpoint.address))
			return "";
		memcpy(endpoint.address, destination->address.data, sizeof(endpoint.address));
	}
	policy_spell_endpoint(&endpoint);
	return arena_text(arena, endpoint.text);
}

/* Never inlined, for its stack. */
__attribute__((noinline)) static char *spell_site(const Citadel__Destination *destination,
						  struct arena *arena)
{
	char text[POLICY_MAX_DESTINATION + 1];
	struct policy_site site;

	if (!site_of(destination, &site))
		return "";
	policy_spell_site(&site, text);
	return arena_text(arena, text);
}

char *advice_destination(const Citadel__Refusal *refusal, struct arena *arena)
{
	const Citadel__Destination *destination = refusal->question->destination;

	if (!destination)
		return "";
	if (destination->kind == CITADEL__DESTINATION_KIND__DESTINATION_KIND_SITE)
		return spell_site(destination, arena);
	if (destination->kind == CITADEL__DESTINATION_KIND__DESTINATION_KIND_CONNECT ||
	    is_loopback(destination))
		return spell_endpoint(destination, POLICY_DESTINATION_CONNECT, arena);
	if (destination->kind == CITADEL__DESTINATION_KIND__DESTINATION_KIND_ACCEPT)
		return spell_endpoint(destination, POLICY_DESTINATION_ACCEPT, arena);
	if (destination->output)
		return "output";
	if (has_output(destination, OUTPUT_KIND(ARCHIVE)))
		return "backup";
	if (destination->kind == CITADEL__DESTINATION_KIND__DESTINATION_KIND_SOCKET)
		return spell_socket(refusal, arena);
	if (destination->kind == CITADEL__DESTINATION_KIND__DESTINATION_KIND_DIRECTORY)
		return spell_directory(refusal, arena);
	return "";
}

/* One unmet need, and what is known about it. */
struct advice {
	struct policy *policy;
	const Citadel__Subject *subject;
	const Citadel__Explanation *explanation;
	uint64_t now;
	uint32_t tag;
	/* Says so if a row would have met the need but for its `until`. */
	const char *ended;
	struct arena *arena;
	Citadel__Obstacle *obstacle;
};

/* @text as an SQL literal. */
static const char *quote(struct arena *arena, const char *text)
{
	char *quoted = sqlite3_mprintf("%Q", text);
	const char *copy = quoted ? arena_text(arena, quoted) : "";

	arena->exhausted |= !quoted;
	sqlite3_free(quoted);
	return copy;
}

/* A row for this user and tag, with further @columns, and for @program alone if there is one. */
static char *insert(const struct advice *advice, const char *table, const char *columns,
		    const char *values, const char *program)
{
	struct arena *arena = advice->arena;

	return arena_printf(arena,
			    "INSERT INTO %s (who, tag, %s%s) VALUES ('user:%u', %s, %s%s%s);",
			    table, columns, *program ? ", program" : "", advice->subject->uid,
			    quote(arena, advice->obstacle->tag), values, *program ? ", " : "",
			    *program ? quote(arena, program) : "");
}

/* Says so if the need would have been met had the output been a terminal. */
static const char *redirection(const struct advice *advice)
{
	Citadel__Destination terminal = CITADEL__DESTINATION__INIT;
	const char *output = advice->explanation->output;

	terminal.output_kind = OUTPUT_KIND(TERMINAL);
	if (strcmp(advice->explanation->destination, "output") != 0 ||
	    !rule_find_exception(advice->policy, advice->subject, advice->tag, &terminal,
				 advice->now))
		return "";
	return *output ? arena_printf(advice->arena,
				      "; a row covers the terminal, but this output is a %s",
				      output)
		       : "; a row covers the terminal alone";
}

static void advise_exception(const struct advice *advice, bool takes_program)
{
	const char *destination = advice->explanation->destination;
	bool release = !is_integrity(advice->tag);
	Citadel__Obstacle *obstacle = advice->obstacle;

	obstacle->problem = arena_printf(
		advice->arena,
		release ? "no release lets %s out to %s%s%s"
			: "no endorsement lets %s take in %s%s%s",
		obstacle->tag,
		*destination ? destination : "this object, which only the wide 'anywhere' covers",
		redirection(advice), advice->ended);
	/* Nobody should be led to give up a tag for the sake of one object. */
	if (*destination)
		obstacle->row = insert(advice, release ? "releases" : "endorsements",
				       release ? "destination" : "source",
				       quote(advice->arena, destination),
				       takes_program ? advice->explanation->program : "");
}

/* Could the user, starting afresh, have `citadel run` add the tag? */
static bool user_may_add(const struct advice *advice)
{
	Citadel__Subject user = *advice->subject;

	user.program = 0;
	user.stripped = user.frozen = false;
	user.token = 0;
	user.delegations = NULL;
	return privilege_is_held(advice->policy, &user, advice->tag, POWER_ADD, advice->now);
}

/* People paste commands into a shell, so a name that it would act on is left out. */
static const char *as_argument(const char *name)
{
	return strpbrk(name, " !\"#$&'()*;<>?[\\]^`{|}~") ? "TAG" : name;
}

/* The process lacks a tag that the object has. */
static void advise_grant(const struct advice *advice)
{
	Citadel__Obstacle *obstacle = advice->obstacle;
	const char *command = arena_printf(advice->arena, "citadel run --%s %s",
					   kind_name(advice->tag), as_argument(obstacle->tag));
	uint32_t uid = advice->subject->uid;

	if (user_may_add(advice)) {
		obstacle->problem =
			arena_printf(advice->arena,
				     "the process lacks %s, which user %u may already add: use %s",
				     obstacle->tag, uid, command);
	} else if (is_integrity(advice->tag)) {
		obstacle->problem = arena_printf(
			advice->arena,
			"the process lacks %s, and no grant lets user %u add it; with one, use %s",
			obstacle->tag, uid, command);
		obstacle->row = insert(advice, "grants", "privilege", "'add'", "");
	} else {
		obstacle->problem = arena_printf(
			advice->arena, "the process lacks %s, and no grant lets user %u add it%s",
			obstacle->tag, uid, advice->ended);
		/* Without `automatic` the same read would still be refused. */
		obstacle->row = insert(advice, "grants", "privilege, automatic", "'add', 1",
				       advice->explanation->program);
	}
}

void advice_for(struct policy *policy, const Citadel__Question *question,
		const struct finding *finding, const Citadel__Explanation *explanation,
		uint64_t now, struct arena *arena, Citadel__Obstacle *obstacle)
{
	struct advice advice = {
		.policy = policy,
		.subject = question->subject,
		.explanation = explanation,
		.now = now,
		.tag = finding->tag,
		.ended = judge_find_rule(policy, question, finding, 0)
				 ? "; the row that did has passed its until"
				 : "",
		.arena = arena,
		.obstacle = obstacle,
	};

	if (policy_is_staging(obstacle->tag))
		obstacle->problem = STAGING_ADVICE;
	else if (finding->need == NEED_RELEASE || finding->need == NEED_ENDORSEMENT)
		advise_exception(&advice, !is_peer(question->destination));
	else if (finding->need == NEED_SECRECY)
		obstacle->problem = arena_printf(
			arena, "the directory has %s and the file does not", obstacle->tag);
	else
		advise_grant(&advice);

	if (*obstacle->row && !tag_is_declared(policy, finding->tag)) {
		obstacle->problem = arena_printf(arena, "%s; the policy no longer declares the tag",
						 obstacle->problem);
		obstacle->row = arena_printf(
			arena, "INSERT INTO tags (name, kind) VALUES (%s, '%s'); %s",
			quote(arena, obstacle->tag), kind_name(finding->tag), obstacle->row);
	}
}

bool advice_for_address(struct policy *policy, const Citadel__Destination *destination,
			struct arena *arena, Citadel__Obstacle *obstacle)
{
	char address[POLICY_NETWORK_SIZE];
	struct policy_site site;

	if (!site_of(destination, &site) || destination->address.len != 16 ||
	    host_may_be_at(policy, site.name, destination->address.data))
		return false;
	*policy_put_network(address, destination->address.data, 128) = '\0';
	obstacle->problem = arena_printf(
		arena,
		"%s is at %s, which is not a public address, and no row of hosts allows that",
		site.name, address);
	obstacle->row =
		arena_printf(arena, "INSERT INTO hosts (name, address) VALUES ('%s', '%s');",
			     site.name, address);
	return true;
}
