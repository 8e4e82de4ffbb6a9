// SPDX-License-Identifier: Apache-2.0
/* The table of commands, from which both dispatch and help come. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/text.h"
#include "monitor/policy/text.h"

#define MAX_OPTIONS 6
/* What getopt_long() returns for a command's first option. It is above every letter. */
#define FIRST_OPTION 256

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
};

enum operands {
	NONE,
	ONE,
	SEVERAL,
	COMMAND_LINE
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

static struct arguments given;

/* clang-format off */
#define JSON_OPTION { "json", 0, NULL, "print JSON", .flag = &given.json }
#define KEY_OPTION \
	{ "key", 0, "FILE", "the owner's key (else $CITADEL_KEY, else ~/.config/citadel/owner.key)", \
	  .text = &given.key }

static const struct command commands[] = {
	{ "init", command_init, NONE, "",
	  "make the owner's key and provision a new monitor",
	  "A key that exists is used, never replaced. The monitor's public key is saved beside it.\n"
	  "Needs root.",
	  "sudo citadel init",
	  { KEY_OPTION, JSON_OPTION } },
	{ "check", command_check, ONE, "FILE",
	  "validate a policy",
	  "Needs no kernel, monitor or privilege, and the policy's paths need not exist.",
	  "citadel check policy.sql",
	  { { "print", 0, NULL, "print the rows as SQL, in their canonical spelling",
	      .flag = &given.print },
	    JSON_OPTION } },
	{ "sign", command_sign, ONE, "FILE",
	  "make a signed bundle from a policy",
	  "Needs no kernel or monitor. Users and groups are looked up on this machine.",
	  "citadel sign policy.sql -o policy.bundle",
	  { { "output", 'o', "OUT", "where to write it (else FILE, with .bundle for .sql)",
	      .text = &given.output },
	    { "monitor", 0, "HEX", "the monitor's public key (else the one that init saved)",
	      .text = &given.monitor },
	    KEY_OPTION, JSON_OPTION } },
	{ "apply", command_apply, ONE, "FILE",
	  "put a policy in force and label its paths",
	  "FILE is a signed bundle, or SQL to be signed now. It replaces the whole policy.\n"
	  "Needs root.",
	  "sudo citadel apply policy.sql",
	  { KEY_OPTION, JSON_OPTION } },
	{ "policy", command_policy, NONE, "",
	  "print the policy in force",
	  "The SQL applies again unchanged. Needs root.",
	  "sudo citadel policy >policy.sql",
	  { JSON_OPTION } },
	{ "run", command_run, COMMAND_LINE, "-- CMD [ARG]...",
	  "run a command under a label",
	  "CMD gets a labelled TMPDIR, and can never remove a secrecy tag or add an integrity tag.\n"
	  "Exits as CMD does; or 125 if it could not be started, 126 if it could not be executed,\n"
	  "127 if it was not found.",
	  "citadel run --secrecy medical --output report.txt -- python3 analyse.py",
	  { { "secrecy", 0, "TAG", "add a secrecy tag; may be repeated", .list = &given.secrecy },
	    { "integrity", 0, "TAG", "add an integrity tag; may be repeated",
	      .list = &given.integrity },
	    { "output", 0, "FILE", "send standard output and error to FILE, under the label",
	      .text = &given.output },
	    { "private-tmp", 0, NULL, "give it an empty, labelled /tmp and /dev/shm",
	      .flag = &given.private_tmp },
	    { "private-net", 0, NULL, "give it a labelled network with only a loopback device",
	      .flag = &given.private_net } } },
	{ "label", command_label, SEVERAL, "PATH...",
	  "change the labels of files",
	  "You must own the files, and nothing may have them open. A symbolic link is followed,\n"
	  "except with -r or --no-dereference.",
	  "citadel label -r --add medical results",
	  { { "add", 0, "TAG", "add a tag; may be repeated", .list = &given.add },
	    { "remove", 0, "TAG", "remove a tag; may be repeated", .list = &given.remove },
	    { "recursive", 'r', NULL, "also everything below each PATH", .flag = &given.recursive },
	    { "no-dereference", 0, NULL, "change a symbolic link itself",
	      .flag = &given.no_dereference },
	    JSON_OPTION } },
	{ "ls", command_ls, SEVERAL, "PATH...",
	  "show the labels of files",
	  "A directory or a symbolic link is shown itself.",
	  "citadel ls /srv/records report.txt",
	  { { "dereference", 'L', NULL, "show what a symbolic link points to",
	      .flag = &given.dereference },
	    JSON_OPTION } },
	{ "status", command_status, NONE, "",
	  "show the state of the kernel and the monitor",
	  "Exits 0 only if the monitor is connected, its lease is live and it has an owner.",
	  "citadel status --json",
	  { JSON_OPTION } },
	{ "why", command_why, NONE, "",
	  "explain the last refusal",
	  "A refusal is as secret as the process that was refused. To see it you need the owner's\n"
	  "key and root, or the right to take on its label and print.",
	  "citadel why -n 3",
	  { { "count", 'n', "N", "explain the last N, up to 8", .text = &given.count },
	    KEY_OPTION, JSON_OPTION } },
};
/* clang-format on */

int wrong_usage(const char *command, const char *pattern, ...)
{
	char problem[1024];
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(problem, sizeof(problem), pattern, arguments);
	va_end(arguments);
	complain("%s", problem);
	say_to(stderr, "Try 'citadel %s%s--help'.", command, *command ? " " : "");
	return EXIT_USAGE;
}

static int show_commands(void)
{
	puts("Usage: citadel COMMAND [OPTION]... [ARGUMENT]...\n\n"
	     "Keeps labelled data where the policy says it may go.\n\nCommands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		say("  %-8s%s", commands[i].name, commands[i].summary);
	puts("\nExit status is 0 for success, 1 for a refusal or failure, 2 for wrong usage.\n"
	     "'citadel COMMAND --help' says more, and 'citadel --version' gives the version.");
	return EXIT_SUCCESS;
}

static int show_help(const struct command *command)
{
	printf("citadel %s: %s\n\nUsage: citadel %s [OPTION]...%s%s\n\n%s\n\nOptions:\n",
	       command->name, command->summary, command->name, *command->operand_name ? " " : "",
	       command->operand_name, command->details);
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
	char *end = stpcpy(syntax.letters, command->operands == COMMAND_LINE ? "+:h" : ":h");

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

static int unknown_option(const struct command *command, const char *word)
{
	struct text_nearest nearest = { .word = word + strspn(word, "-") };

	if (optopt >= FIRST_OPTION || optopt == 'h')
		return wrong_usage(command->name, "'%s': that option takes no value", word);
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
	bool needs_one = command->operands != NONE;

	if (needs_one && !operands[0])
		return wrong_usage(command->name, "%s needs %s", command->name,
				   command->operand_name);
	if (command->operands <= ONE && operands[needs_one])
		return wrong_usage(command->name, "unexpected argument '%s'", operands[needs_one]);
	return EXIT_SUCCESS;
}

static int dispatch(const struct command *command, int argc, char **argv)
{
	/* Any other status could be mistaken for CMD's own. */
	int usage_status = command->operands == COMMAND_LINE ? EXIT_CANNOT_START : EXIT_USAGE;
	struct syntax syntax = syntax_of(command);
	int code;

	while ((code = getopt_long(argc, argv, syntax.letters, syntax.names, NULL)) != -1) {
		if (code == 'h')
			return show_help(command);
		if (take_option(command, code, argv[optind - 1]) != EXIT_SUCCESS)
			return usage_status;
	}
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
	if (name[0] == '-')
		return wrong_usage("", "the command comes before its options, such as '%s'", name);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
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

int main(int argc, char **argv)
{
	int status;

	hold_closed_streams();
	if (argc < 1 || sodium_init() < 0) {
		complain("cannot start");
		return EXIT_FAILURE;
	}
	status = choose(argc - 1, argv + 1);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		complain("cannot write the output: %m");
		return EXIT_FAILURE;
	}
	return status;
}
