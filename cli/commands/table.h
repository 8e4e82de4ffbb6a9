/* SPDX-License-Identifier: Apache-2.0 */
/* The table of commands, from which both dispatch and help come. */
#ifndef CITADEL_CLI_COMMANDS_TABLE_H
#define CITADEL_CLI_COMMANDS_TABLE_H

#include "cli/commands/commands.h"
#include "cli/util/arguments.h"
#include "cli/util/list.h"

#define MAX_OPTIONS 16

struct option_spec {
	const char *name;
	char letter;
	/* What its value is called, or NULL if it takes none. */
	const char *value;
	const char *help;
	/* Where it goes: one of these is set. */
	bool *flag;
	const char **text;
	struct list *list;
	/* The names of options that it does not go with, between spaces; and of one that it needs.
	 */
	const char *excludes;
	const char *needs;
};

enum operands {
	NONE,
	ONE,
	SEVERAL,
	/* Several, or none. */
	ANY,
	COMMAND_LINE,
	/* From the first operand on, all is for another program to read. */
	PASSED_ON
};

struct command {
	const char *name;
	int (*run)(const struct arguments *arguments);
	enum operands operands;
	const char *operand_name;
	const char *summary;
	const char *details;
	const char *example;
	struct option_spec options[MAX_OPTIONS + 1];
};

extern const struct command commands[];
extern const size_t command_count;
/* Where the table's options put their values. */
extern struct arguments given;

#endif
