/* SPDX-License-Identifier: Apache-2.0 */
/* One thing that stands in the way of a flow, as `why` shows it: with the safe fixes, then the row.
 */
#ifndef CITADEL_CLI_ANALYSIS_OBSTACLE_H
#define CITADEL_CLI_ANALYSIS_OBSTACLE_H

#include <jansson.h>

#include "cli/analysis/suggestion.h"

#define REFRESH_ADVICE                                                                               \
	"root can run 'citadel refresh' if the policy allows that, or else apply the policy again; " \
	"then start the program again"

/* No text is NULL, and "" means that it is not known. */
struct obstacle_report {
	const char *tag, *problem;
	const struct suggestion *suggestion;
	/* The user, the process's name, and the path of its program. */
	uint32_t uid;
	const char *command, *executable;
	/* As in struct citadel_obstacle. */
	const char *program;
	/* Its path, with a slash at the end for a folder, or the kernel's words for it. */
	const char *object;
	/* The process was to write or send, and the object lacks the tag. */
	bool leaks;
	/* The object is the terminal of the process's run. */
	bool on_terminal;
	enum scrutiny scrutiny;
};

/* A way round an obstacle that lets no data out. At most one of the last three is not NULL. */
struct fix {
	char *text;
	/* An option of `citadel run`, a line for a shell, or a row of `paths`. */
	char *option, *command, *row;
};

#define MAX_FIXES 4

struct advice {
	/* The narrowest that is likely to work comes first. */
	struct fix fixes[MAX_FIXES];
	size_t count;
	/* In place of the monitor's, or NULL. */
	char *problem;
	/* The suggested row would not help; or it would, but a fix does the same and leaks nothing.
	 */
	bool useless, needless;
	/* About the row. */
	struct list warnings;
};

/* advice.c */

struct advice advice_on(const struct obstacle_report *report);
void advice_free(struct advice *advice);
/* What to do about a refusal that is for no want of a row; or "". */
const char *advice_on_reason(const char *reason);
char *replaced_problem(const char *program);

#define AUTO_ADVICE __attribute__((cleanup(advice_free)))

/* obstacle.c */

/* One line of an explanation, unless `value` is "". */
void print_field(const char *name, const char *value);
void print_obstacle(const struct obstacle_report *report);
json_t *json_of_obstacle(const struct obstacle_report *report);
json_t *json_of_fixes(const struct advice *advice);

#endif
