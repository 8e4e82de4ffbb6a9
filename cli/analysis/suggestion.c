// SPDX-License-Identifier: Apache-2.0
#include "cli/analysis/suggestion.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/analysis/look.h"
#include "cli/analysis/peers.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/credential.h"
#include "common/rows/syntax.h"
#include "common/util/macros.h"
#include "common/util/text.h"

static const struct form {
	enum effect effect;
	const char *table, *column;
	/* In a grant. */
	const char *privilege;
} forms[] = {
	{ EFFECT_RELEASE, "releases", "destination", NULL },
	{ EFFECT_ENDORSEMENT, "endorsements", "source", NULL },
	{ EFFECT_SIGN, "signers", "key", NULL },
	{ EFFECT_ADD, "grants", "privilege", "add" },
	{ EFFECT_REMOVE, "grants", "privilege", "remove" },
	{ EFFECT_CREATE, "grants", "privilege", "create" },
};

static bool skip(const char **at, const char *words)
{
	if (strncmp(*at, words, strlen(words)) != 0)
		return false;
	*at += strlen(words);
	return true;
}

/* Reads on to the end of the next string in quotes. */
static bool take_string(const char **at, char **text)
{
	const char *in = strchr(*at, '\'');
	char *out;

	if (!in)
		return false;
	replace(text, out = must(calloc(strlen(in), 1)));
	for (in++; *in && (*in != '\'' || in[1] == '\''); in++) {
		in += *in == '\'';
		*out++ = *in;
	}
	*at = in + (*in != '\0');
	return *in;
}

/* The statements are those of common/policy/advice.c. */
static bool parse(const char *at, struct suggestion *into)
{
	AUTO_FREE char *who = NULL;
	AUTO_FREE char *kind = NULL;

	into->undeclared = skip(&at, "INSERT INTO tags ");
	if (into->undeclared &&
	    !(take_string(&at, &into->tag) && take_string(&at, &kind) && skip(&at, "); ")))
		return false;
	if (skip(&at, "INSERT INTO releases "))
		into->effect = EFFECT_RELEASE;
	else if (skip(&at, "INSERT INTO endorsements "))
		into->effect = EFFECT_ENDORSEMENT;
	else if (!skip(&at, "INSERT INTO grants "))
		return false;
	if (!take_string(&at, &who) || strncmp(who, "user:", 5) != 0 ||
	    !text_to_number(who + 5, UINT32_MAX, &into->uid) || !take_string(&at, &into->tag) ||
	    !take_string(&at, &into->destination))
		return false;
	into->automatic = skip(&at, ", 1");
	/* An `add` on a secrecy tag is always suggested as automatic. */
	into->integrity = into->effect != EFFECT_RELEASE && !into->automatic;
	if (into->effect == EFFECT_ADD) {
		if (strcmp(into->destination, "add") != 0)
			return false;
		*into->destination = '\0';
	}
	if (skip(&at, ", ") && !take_string(&at, &into->program))
		return false;
	return strcmp(at, ");") == 0;
}

struct suggestion suggestion_of_grant(uint32_t uid, const char *tag, enum effect effect,
				      bool integrity)
{
	return (struct suggestion){ .effect = effect,
				    .uid = uid,
				    .tag = format("%s", tag),
				    .destination = must(strdup("")),
				    .program = must(strdup("")),
				    .integrity = integrity };
}

struct suggestion suggestion_read(const char *row)
{
	struct suggestion suggestion = suggestion_of_grant(0, "", EFFECT_ADD, false);

	suggestion.is_host = skip(&(const char *){ row }, "INSERT INTO hosts ");
	if (!parse(row, &suggestion))
		suggestion.verbatim = format("%s", row);
	/* A log from an earlier version can hold this, which nobody should be led to. */
	else if (strcmp(suggestion.destination, "anywhere") == 0)
		suggestion.verbatim = must(strdup(""));
	return suggestion;
}

bool suggestion_from_cause(const char *cause, uint32_t uid, struct suggestion *suggestion)
{
	static const char ending[] = "': no row of grants gives that privilege";

	for (const struct form *form = forms; form < forms + ARRAY_SIZE(forms); form++) {
		AUTO_FREE char *start =
			form->privilege ? format("user %u may not %s '", uid, form->privilege)
					: NULL;
		AUTO_FREE char *tag = NULL;
		char name[POLICY_MAX_TAG_NAME + 1];
		struct problem problem;
		const char *at = cause;

		if (!start || !skip(&at, start) || strlen(at) <= strlen(ending) ||
		    strcmp(at + strlen(at) - strlen(ending), ending) != 0)
			continue;
		tag = format("%.*s", (int)(strlen(at) - strlen(ending)), at);
		if (!policy_parse_tag(tag, name, &problem))
			return false;
		*suggestion = suggestion_of_grant(uid, name, form->effect, false);
		return true;
	}
	return false;
}

/* The words are those of common/policy/key_users.c. The process chose the key's name. */
bool suggestion_of_signer(const char *cause, uint32_t uid, const struct citadel_label *label,
			  struct suggestion *suggestion)
{
	AUTO_FREE char *start = format(
		"no row of signers lets user %u, with this label and program, sign with the key ",
		uid);
	const char *const *tags =
		label->secrecy && label->secrecy[0] ? label->secrecy : label->integrity;
	AUTO_FREE char *key = NULL;
	struct problem problem;

	if (!skip(&cause, start) || !take_string(&cause, &key) || *cause ||
	    !policy_check_key_name(key, &problem))
		return false;
	*suggestion = suggestion_of_grant(uid, tags && tags[0] ? tags[0] : "", EFFECT_SIGN, false);
	replace(&suggestion->destination, format("%s", key));
	return true;
}

bool is_lack_of_release(const char *problem)
{
	return skip(&problem, "no release lets ");
}

bool is_redirection(const char *problem)
{
	return is_lack_of_release(problem) &&
	       strstr(problem, " out to output; a row covers the terminal");
}

void suggestion_free(struct suggestion *suggestion)
{
	free(suggestion->verbatim);
	free(suggestion->tag);
	free(suggestion->destination);
	free(suggestion->program);
}

char *suggestion_declaration(const struct suggestion *suggestion)
{
	AUTO_FREE char *tag = sql_literal(suggestion->tag);

	if (suggestion->verbatim || !suggestion->undeclared)
		return must(strdup(""));
	return format("INSERT INTO tags (name, kind) VALUES (%s, '%s');", tag,
		      suggestion->integrity ? "integrity" : "secrecy");
}

char *suggestion_insert(const struct suggestion *suggestion, bool local)
{
	AUTO_FREE char *user = local ? format("user:%s", user_name(suggestion->uid))
				     : format("user:%u", suggestion->uid);
	AUTO_FREE char *who = sql_literal(user);
	AUTO_FREE char *tag = *suggestion->tag ? sql_literal(suggestion->tag) : format("NULL");
	AUTO_FREE char *program = sql_literal(suggestion->program);
	AUTO_FREE char *value = NULL;
	bool automatic = suggestion->automatic, named = *suggestion->program;
	const struct form *form = forms;

	if (suggestion->verbatim)
		return format("%s", suggestion->verbatim);
	while (form->effect != suggestion->effect)
		form++;
	value = sql_literal(form->privilege ? form->privilege : suggestion->destination);
	return format("INSERT INTO %s (who, tag, %s%s%s) VALUES (%s, %s, %s%s%s%s);", form->table,
		      form->column, automatic ? ", automatic" : "", named ? ", program" : "", who,
		      tag, value, automatic ? ", 1" : "", named ? ", " : "", named ? program : "");
}

char *suggestion_sql(const struct suggestion *suggestion, bool local)
{
	AUTO_FREE char *declaration = suggestion_declaration(suggestion);
	AUTO_FREE char *insert = suggestion_insert(suggestion, local);

	return format("%s%s%s", declaration, *declaration ? " " : "", insert);
}

/* These run whatever they are given, so a row is no narrower for naming one. */
static bool is_interpreter(const char *path)
{
	static const char *const names[] = { "sh",   "bash", "dash", "zsh",	"ksh",	   "fish",
					     "perl", "ruby", "node", "nodejs",	"python",  "php",
					     "lua",  "java", "awk",  "gawk",	"mawk",	   "tclsh",
					     "env",  "sudo", "su",   "busybox", "citadel", NULL };
	const char *name = strrchr(path, '/') + 1;
	AUTO_FREE char *stem = format("%.*s", (int)strcspn(name, "0123456789."), name);

	return contains(names, stem);
}

/* The process chose `command`, but a wrong guess only gives a row that allows less. */
static char *find_program(const char *command)
{
	static const char *const folders[] = { "/usr/local/sbin", "/usr/local/bin", "/usr/sbin",
					       "/usr/bin" };

	if (!*command || strpbrk(command, "/ ") || command[text_printable_length(command)])
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		AUTO_FREE char *path = format("%s/%s", folders[i], command);
		struct sight sight;

		look_at(path, &sight, NULL);
		if (sight.outcome != SIGHT_FOUND || !S_ISREG(sight.mode))
			continue;
		if (is_interpreter(path) || is_interpreter(sight.path) || is_elf(sight.path) != 1)
			return NULL;
		return format("%s", path);
	}
	return NULL;
}

char *suggestion_narrower(const struct suggestion *suggestion, const char *command)
{
	/* Whatever the program is, the user chooses where `output` leads. A row for a peer takes
	 * none. */
	bool apt = suggestion->automatic || suggestion->effect == EFFECT_SIGN ||
		   (suggestion->effect == EFFECT_RELEASE &&
		    strcmp(suggestion->destination, "output") != 0 &&
		    !peer_named_by(suggestion->destination));
	AUTO_FREE char *program = apt && !suggestion->verbatim && !*suggestion->program
					  ? find_program(command)
					  : NULL;
	struct suggestion narrower = *suggestion;

	narrower.program = program;
	return program ? suggestion_sql(&narrower, true) : must(strdup(""));
}

char *suggestion_for_terminal(const struct suggestion *suggestion, bool local)
{
	struct suggestion narrower = *suggestion;

	if (suggestion->verbatim || suggestion->effect == EFFECT_SIGN ||
	    strcmp(suggestion->destination, "output") != 0)
		return must(strdup(""));
	narrower.destination = "terminal";
	return suggestion_sql(&narrower, local);
}

void suggestion_warnings(const struct suggestion *suggestion, enum scrutiny scrutiny,
			 struct list *warnings)
{
	const struct row row = { .tag = suggestion->tag,
				 .effect = suggestion->effect,
				 .target = suggestion->destination,
				 .program = suggestion->program };

	if (suggestion->is_host)
		list_add(warnings,
			 "whoever runs the name's DNS chose this address, and the row counts "
			 "for every tag; add it only if you know the service that is there");
	if (suggestion->verbatim)
		return;
	judge_width(&row, suggestion->integrity, scrutiny, warnings);
	if (suggestion->effect == EFFECT_SIGN)
		list_addf(warnings, "whoever may sign with %s can pass for its holder",
			  suggestion->destination);
	if (suggestion->automatic)
		list_addf(warnings,
			  "a read then labels the process %s, so that it cannot print; a plain "
			  "'add' grant and 'citadel run' are safer",
			  suggestion->tag);
}
