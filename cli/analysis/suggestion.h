/* SPDX-License-Identifier: Apache-2.0 */
/* A row that would remove an obstacle, and what to know before adding it. */
#ifndef CITADEL_CLI_ANALYSIS_SUGGESTION_H
#define CITADEL_CLI_ANALYSIS_SUGGESTION_H

#include <citadel/citadel.h>
#include <jansson.h>

#include "cli/analysis/width.h"
#include "cli/util/list.h"

struct suggestion {
	/* The text that it was read from, if it could not be understood. The rest is then unset. */
	char *verbatim;
	/* That text is a row of `hosts`, which has no tag or user. */
	bool is_host;
	enum effect effect;
	uint32_t uid;
	/* Never NULL. `destination` is "" in a grant, and the key in a row of `signers`. */
	char *tag, *destination, *program;
	bool integrity, automatic;
	/* The policy must declare the tag again first. */
	bool undeclared;
};

/* From an Obstacle's row, which may be "". */
struct suggestion suggestion_read(const char *row);
struct suggestion suggestion_of_grant(uint32_t uid, const char *tag, enum effect effect,
				      bool integrity);
/* From the monitor's words for a privilege that `uid` lacks. False if they say anything else. */
bool suggestion_from_cause(const char *cause, uint32_t uid, struct suggestion *suggestion);
/* The same for a refused signature. The row names a tag of the process's `label`, if it has any. */
bool suggestion_of_signer(const char *cause, uint32_t uid, const struct citadel_label *label,
			  struct suggestion *suggestion);
/* Whether an Obstacle's words are those for a missing release. */
bool is_lack_of_release(const char *problem);
/* Whether they add that a row would cover the terminal. */
bool is_redirection(const char *problem);
void suggestion_free(struct suggestion *suggestion);

#define AUTO_SUGGESTION __attribute__((cleanup(suggestion_free)))

/* These give SQL on one line, or "". The user is named if `local`, and else numbered. */
char *suggestion_declaration(const struct suggestion *suggestion);
char *suggestion_insert(const struct suggestion *suggestion, bool local);
/* Both of those. */
char *suggestion_sql(const struct suggestion *suggestion, bool local);
/* The same for one program alone, if `command` names one here that is worth naming; or "". */
char *suggestion_narrower(const struct suggestion *suggestion, const char *command);
/* The same with `terminal` in place of `output`; or "" for any other row. */
char *suggestion_for_terminal(const struct suggestion *suggestion, bool local);

void suggestion_warnings(const struct suggestion *suggestion, enum scrutiny scrutiny,
			 struct list *warnings);

#endif
