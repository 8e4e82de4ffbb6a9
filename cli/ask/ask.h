/* SPDX-License-Identifier: Apache-2.0 */
/* "Would this be allowed?", asked of the policy module with no kernel or monitor. */
#ifndef CITADEL_CLI_ASK_ASK_H
#define CITADEL_CLI_ASK_ASK_H

#include <citadel/citadel.h>

#include "cli/analysis/suggestion.h"
#include "cli/util/arguments.h"
#include "cli/util/list.h"
#include "common/policy/policy.h"
#include "common/rows/site.h"
#include "common/rows/syntax.h"
#include "common/util/problem.h"

/* The most that the kernel tells the monitor. */
#define MAX_GROUPS 256
#define MAX_NAMED_FILES 4

#define MAX_METHOD 32

enum action {
	ACTION_READ,
	ACTION_WRITE,
	ACTION_CREATE,
	ACTION_CONNECT,
	ACTION_ACCEPT,
	ACTION_PEER,
	ACTION_OUTPUT,
	ACTION_TERMINAL,
	ACTION_BACKUP,
	ACTION_ADD,
	ACTION_REMOVE,
	ACTION_SIGN,
};

/* Tags by name. */
struct names {
	struct list secrecy, integrity;
};

/* question.c */

/* All in canonical spelling. */
struct query {
	enum action action;
	/* The action's word. */
	const char *verb;
	/* The path, destination, tag or key. */
	char object[POLICY_MAX_DESTINATION + 1];
	/* For the actions from connect to backup. */
	struct policy_destination destination;
	/* For a site. Its path is as it was given, and the method is "" for `host:`. */
	struct policy_site site;
	char method[MAX_METHOD + 1];
	uint32_t uid;
	uint32_t groups[MAX_GROUPS];
	size_t group_count;
	char program[POLICY_MAX_PATH + 1];
	struct names label;
	struct list file_tags;
	/* The tag is "" if the process has presented no token. */
	char token_tag[POLICY_MAX_TAG_NAME + 1];
	unsigned char token_key[CITADEL_KEY_SIZE];
	uint64_t now;
};

/* Returns EXIT_SUCCESS, or says what is wrong and returns EXIT_USAGE. */
int query_parse(const struct arguments *arguments, struct query *query);
void query_free(struct query *query);
void names_free(struct names *names);

#define AUTO_NAMES __attribute__((cleanup(names_free)))

/* site.c */

/* Do the operands ask about `host:NAME` or `[METHOD] https://NAME/PATH`, rightly spelt or not? */
bool asks_about_site(char **operands);
MUST_CHECK bool parse_site_question(char **operands, struct query *query, struct problem *problem);

/* engine.c */

struct engine {
	const struct catalog *catalog;
	sqlite3 *db;
	struct policy *policy;
	struct policy_files files;
	struct arena arena;
	/* The cause of the latest failure. */
	struct problem problem;
};

/* Loads the rows, with the members of families among `tags` as if they had been made. */
MUST_CHECK bool engine_open(struct engine *engine, const struct catalog *catalog,
			    const struct list *tags);
void engine_close(struct engine *engine);
/* The row that the engine has given this as the `because` of; NULL if it is a real `because`. */
const struct row *engine_row(const struct engine *engine, const char *because);
/* 0 if no row names the file in that way. */
uint64_t engine_named_file(const struct engine *engine, Citadel__NamedFileKind kind,
			   const char *path);
MUST_CHECK bool engine_label(struct engine *engine, const struct names *names,
			     struct policy_label_id *label);

/* answer.c */

struct answer {
	bool allowed;
	/* The object's label; and the process's afterwards, or that of what it creates. */
	struct names object, result;
	/* Rows that meet a need, or would but for their `until`; `paths` rows; credentials;
	 * conflicts. */
	struct row *grounds;
	size_t ground_count;
	struct hindrance {
		char *tag, *problem;
		struct suggestion suggestion;
	} * obstacles;
	size_t obstacle_count;
	struct list notes, because;
};

MUST_CHECK bool answer_query(struct engine *engine, const struct query *query,
			     struct answer *answer);
void answer_free(struct answer *answer);

/* ask.c */

/* Returns 0 if it would be allowed, 1 if it would be refused, and 2 if it cannot tell. */
int ask_policy(const struct arguments *arguments);

#endif
