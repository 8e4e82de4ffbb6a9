// SPDX-License-Identifier: Apache-2.0
/* Reads the command line and gives help, both by the table of commands. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/table.h"
#include "cli/run/run.h"
#include "cli/util/arguments.h"
#include "cli/util/file.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/stack.h"
#include "cli/util/text.h"
#include "common/util/text.h"

/* What getopt_long() returns for a command's first option. It is above every letter. */
#define FIRST_OPTION 256

static int show_commands(void)
{
	puts("Usage: citadel COMMAND [OPTION]... [ARGUMENT]...\n\n"
	     "Keeps labelled data where the policy says it may go.\n\nCommands:");
	for (size_t i = 0; i < command_count; i++)
		say("  %-8s%s", commands[i].name, commands[i].summary);
	puts("\nExit status is 0 for success, 1 for a refusal or failure, 2 for wrong usage.\n"
	     "'citadel COMMAND --help' says more, and 'citadel --version' gives the version.");
	return EXIT_SUCCESS;
}

static int show_help(const struct command *command)
{
	printf("citadel %s: %s\n\nUsage: citadel %s [OPTION]...%s%s\n\n%s\n%s", command->name,
	       command->summary, command->name, *command->operand_name ? " " : "",
	       command->operand_name, command->details,
	       command->options->name ? "\nOptions:\n" : "");
	for (const struct option_spec *option = command->options; option->name; option++) {
		AUTO_FREE char *letter = option->letter ? format("-%c,", option->letter) : NULL;
		AUTO_FREE char *name =
			format("--%s %s", option->name, option->value ? option->value : "");

		say("  %-4s%-18s%s", letter ? letter : "", name, option->help);
	}
	printf("\nExample:\n  %s\n", command->example);
	return EXIT_SUCCESS;
}

/* What getopt_long() needs to know of a command. */
struct syntax {
	char letters[2 * MAX_OPTIONS + 4];
	struct option names[MAX_OPTIONS + 2];
};

static struct syntax syntax_of(const struct command *command)
{
	struct syntax syntax = { .names = { { "help", no_argument, NULL, 'h' } } };
	char *end = stpcpy(syntax.letters, command->operands >= COMMAND_LINE ? "+:h" : ":h");

	for (int i = 0; command->options[i].name; i++) {
		const struct option_spec *option = &command->options[i];
		int value = option->value ? required_argument : no_argument;

		syntax.names[i + 1] =
			(struct option){ option->name, value, NULL, FIRST_OPTION + i };
		if (option->letter)
			*end++ = option->letter;
		if (option->letter && option->value)
			*end++ = ':';
	}
	return syntax;
}

static int unknown_option(const struct command *command, const char *argument)
{
	/* Its value is left out, since that could be a secret. */
	AUTO_FREE char *word = format("%.*s", (int)strcspn(argument, "="), argument);
	struct text_nearest nearest = { .word = word + strspn(word, "-") };

	if (optopt >= FIRST_OPTION || optopt == 'h')
		return wrong_usage(command->name, "'%s': that option takes no value", argument);
	if (optopt)
		return wrong_usage(command->name, "unknown option '-%c'", optopt);
	for (const struct option_spec *option = command->options; option->name; option++)
		text_nearest_offer(&nearest, option->name);
	if (!nearest.best)
		return wrong_usage(command->name, "unknown option '%s'", word);
	return wrong_usage(command->name, "unknown option '%s'; did you mean '--%s'?", word,
			   nearest.best);
}

static int take_option(const struct command *command, int code, const char *word)
{
	const struct option_spec *option = command->options;

	if (code == ':')
		return wrong_usage(command->name, "'%s' needs a value", word);
	if (code == '?')
		return unknown_option(command, word);
	while (option->letter != code && FIRST_OPTION + (option - command->options) != code)
		option++;
	if (option->value && !*optarg)
		return wrong_usage(command->name, "the value of '--%s' is empty", option->name);
	if (option->flag)
		*option->flag = true;
	else if (option->text)
		*option->text = optarg;
	else
		list_add(option->list, optarg);
	return EXIT_SUCCESS;
}

static int check_operands(const struct command *command, char **operands)
{
	bool needs_one = command->operands != NONE && command->operands != ANY;

	if (needs_one && !operands[0])
		return wrong_usage(command->name, "%s needs %s", command->name,
				   command->operand_name);
	if (command->operands <= ONE && operands[needs_one])
		return wrong_usage(command->name, "unexpected argument '%s'", operands[needs_one]);
	return EXIT_SUCCESS;
}

static bool is_given(const struct option_spec *option)
{
	if (option->flag)
		return *option->flag;
	return option->text ? *option->text != NULL : option->list->count > 0;
}

/* The first option that was given among `names`, which have a space on each side; or NULL. */
static const char *first_given(const struct command *command, const char *names)
{
	for (const struct option_spec *option = command->options; option->name; option++) {
		AUTO_FREE char *word = format(" %s ", option->name);

		if (is_given(option) && strstr(names, word))
			return option->name;
	}
	return NULL;
}

static int check_company(const struct command *command, const struct option_spec *option)
{
	AUTO_FREE char *excluded = format(" %s ", option->excludes ? option->excludes : "");
	AUTO_FREE char *needed = format(" %s ", option->needs ? option->needs : "");
	const char *other = first_given(command, excluded);

	if (other)
		return wrong_usage(command->name, "--%s does not go with --%s", option->name,
				   other);
	if (option->needs && !first_given(command, needed))
		return wrong_usage(command->name, "--%s needs --%s", option->name, option->needs);
	return EXIT_SUCCESS;
}

static void out_of_stack(void)
{
	static const char text[] = "citadel: out of stack; raise 'ulimit -s' or 'ulimit -v'\n";

	write_all(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(EXIT_FAILURE);
}

static int dispatch(const struct command *command, int argc, char **argv)
{
	/* Any other status could be mistaken for CMD's own. */
	int usage_status = command->operands == COMMAND_LINE ? EXIT_CANNOT_START : EXIT_USAGE;
	struct syntax syntax = syntax_of(command);
	int code;

	/* CMD must get its signals as they were. */
	if (command->operands < COMMAND_LINE)
		stack_guard(out_of_stack);
	while ((code = getopt_long(argc, argv, syntax.letters, syntax.names, NULL)) != -1) {
		if (code == 'h')
			return show_help(command);
		if (take_option(command, code, argv[optind - 1]) != EXIT_SUCCESS)
			return usage_status;
	}
	for (const struct option_spec *option = command->options; option->name; option++)
		if (is_given(option) && check_company(command, option) != EXIT_SUCCESS)
			return usage_status;
	given.command = command->name;
	given.operands = argv + optind;
	if (check_operands(command, given.operands) != EXIT_SUCCESS)
		return usage_status;
	return command->run(&given);
}

static int choose(int argc, char **argv)
{
	bool help = argc > 0 && strcmp(argv[0], "help") == 0;
	struct text_nearest nearest = { .word = argv[help] };
	AUTO_FREE char *hint = NULL;
	const char *name = argv[help];

	if (!name)
		return help ? show_commands() : wrong_usage("", "no command given");
	if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
		return show_commands();
	if (strcmp(name, "--version") == 0) {
		say("citadel " CITADEL_VERSION);
		return EXIT_SUCCESS;
	}
	if (strcmp(name, ISOLATED_ARGUMENT) == 0)
		return isolated_main(argv + 1);
	if (name[0] == '-')
		return wrong_usage("", "the command comes before its options, such as '%s'", name);
	for (size_t i = 0; i < command_count; i++) {
		if (strcmp(name, commands[i].name) == 0)
			return help ? show_help(&commands[i]) : dispatch(&commands[i], argc, argv);
		text_nearest_offer(&nearest, commands[i].name);
	}
	hint = hint_text(nearest.best);
	return wrong_usage("", "unknown command '%s'%s", name, hint);
}

/* Keeps files from being opened in the place of a closed stream, which a command still sees closed.
 */
static void hold_closed_streams(void)
{
	int fd;

	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

/* Otherwise jansson leaves out what it has no memory for, and the rest looks whole. */
static void *allocate_json(size_t size)
{
	return must(malloc(size));
}

int main(int argc, char **argv)
{
	int status;

	hold_closed_streams();
	json_set_alloc_funcs(allocate_json, free);
	if (argc < 1 || sodium_init() < 0) {
		complain("cannot start");
		return EXIT_FAILURE;
	}
	given.words = argv;
	status = choose(argc - 1, argv + 1);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		complain("cannot write the output: %m");
		return EXIT_FAILURE;
	}
	return status;
}
