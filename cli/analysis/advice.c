// SPDX-License-Identifier: Apache-2.0
/*
 * Choosing the fixes for an obstacle. A release lets data out, so it is the last resort: most
 * programs only need a labelled copy of the place that they were refused.
 */
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/analysis/look.h"
#include "cli/analysis/obstacle.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/util/text.h"

#define DIRECTORY "directory:"
#define DELETED " (deleted)"

static struct fix *add_fix(struct advice *advice, char *text)
{
	advice->fixes[advice->count].text = text;
	return &advice->fixes[advice->count++];
}

static void add_option(struct advice *advice, const char *option, const char *effect)
{
	add_fix(advice, format("give 'citadel run' the option %s: %s", option, effect))->option =
		format("%s", option);
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static const char *place_of(const char *path, const char *const *places)
{
	while (*places && !is_within(path, *places))
		places++;
	return *places;
}

/* NULL if a terminal could not show it as it is. */
static char *shell_word(const char *text)
{
	AUTO_FREE char *inside = must(strdup(""));

	if (text[text_printable_length(text)])
		return NULL;
	if (!strpbrk(text, " !\"#$&'()*;<>?[\\]^`{|}~"))
		return format("%s", text);
	for (; *text; text++)
		replace(&inside,
			*text == '\'' ? format("%s'\\''", inside) : format("%s%c", inside, *text));
	return format("'%s'", inside);
}

/* Much else needs these, so a label there would do more harm than the refusal. */
static bool is_shared_place(const char *path)
{
	static const char *const trees[] = { "/bin",  "/boot", "/dev", "/etc", "/lib",
					     "/proc", "/sbin", "/sys", "/usr", NULL };
	const char *second = strchr(path + 1, '/');

	return !second || place_of(path, trees) ||
	       (is_within(path, "/var") && !strchr(second + 1, '/'));
}

static void advise_label(const struct obstacle_report *report, const char *path,
			 struct advice *advice)
{
	AUTO_FREE char *tag = shell_word(report->tag), *word = shell_word(path);
	AUTO_FREE char *tag_sql = sql_literal(report->tag), *path_sql = sql_literal(path);
	const char *effect = "only processes that have the tag can then read it";
	struct sight sight;
	struct stat file;
	char *line;

	if (report->scrutiny < SCRUTINY_LOCAL || is_shared_place(path))
		return;
	look_at(path, &sight, NULL);
	if (sight.outcome != SIGHT_FOUND || stat(path, &file) < 0)
		return;
	if (report->uid && file.st_uid == report->uid && tag && word) {
		line = format("citadel label %s--add %s %s", S_ISDIR(file.st_mode) ? "-r " : "",
			      tag, word);
		add_fix(advice, format("label it (%s): %s", effect, line))->command = line;
	} else {
		line = format("INSERT INTO paths (path, tag) VALUES (%s, %s);", path_sql, tag_sql);
		add_fix(advice, format("have the owner label it (%s): %s", effect, line))->row =
			line;
	}
}

/* Returns whether the folder has a file with the tag. */
static bool warn_of_replacing(const struct obstacle_report *report, const char *folder,
			      struct advice *advice)
{
	AUTO_LIST struct list tagged = { 0 };
	struct stat file;

	if (report->scrutiny == SCRUTINY_LOCAL)
		list_tagged(folder, report->tag, &tagged);
	for (size_t i = 0; i < tagged.count; i++) {
		if (lstat(tagged.items[i], &file) < 0 || !S_ISREG(file.st_mode))
			continue;
		list_addf(
			&advice->warnings,
			"this row can make %s public: 'sed -i' and most editors save by replacing a "
			"file with a new one, which would lack %s. It is safe to keep the file in a "
			"labelled folder, or to write over it in place, as 'cp' does",
			tagged.items[i], report->tag);
		return true;
	}
	return false;
}

/* The folder of the user's that --isolate gives a copy of, or "". */
static char *home_of(const struct obstacle_report *report)
{
	const struct passwd *user =
		report->scrutiny == SCRUTINY_LOCAL ? getpwuid(report->uid) : NULL;

	return format("%s", user && user->pw_dir[0] == '/' && user->pw_dir[1] ? user->pw_dir : "");
}

/* Whether a folder below /tmp or a home folder looks like one that a program makes for itself. */
static bool is_scratch(const struct obstacle_report *report, const char *below)
{
	AUTO_FREE char *first =
		format("%.*s", *below ? (int)strcspn(below + 1, "/") + 1 : 0, below);
	AUTO_FREE char *number = format("-%u", report->uid);
	AUTO_FREE char *name = format("_%s", user_name(report->uid));

	return !*first || first[1] == '.' || strstr(first, number) || strstr(first, name);
}

static void advise_folder(const struct obstacle_report *report, const char *folder,
			  struct advice *advice)
{
	static const char *const kernels[] = { "/dev", "/proc", "/sys", NULL };
	AUTO_FREE char *home = home_of(report), *runtime = format("/run/user/%u", report->uid);
	const char *tmp = place_of(folder, (const char *[]){ "/tmp", "/dev/shm", NULL });
	const char *own =
		place_of(folder, (const char *[]){ "/var/tmp", "/dev/mqueue", runtime, NULL });
	const char *place = *home && is_within(folder, home) ? home : tmp ? tmp : own;
	const char *below = place ? folder + strlen(place) : folder;
	/* A file that was refused, and not the making of one. */
	bool is_file = starts_with(report->object, folder) && strrchr(report->object, '/')[1] &&
		       strlen(report->object) > strlen(folder);
	bool replaces = !is_file && warn_of_replacing(report, folder, advice);
	bool scratch = place && (place == runtime || is_scratch(report, below));
	bool label_first = *below && (replaces || (!scratch && place != home));
	struct sight sight;

	if (!place && place_of(folder, kernels)) {
		advice->useless = true;
		list_free(&advice->warnings);
		list_addf(&advice->warnings,
			  "what is in %s is the kernel's own, and no row names it", folder);
		return;
	}
	if (label_first)
		advise_label(report, is_file ? report->object : folder, advice);
	if (place == home)
		add_option(advice, "--isolate",
			   "writes to the home folder then land in a labelled layer");
	else if (place && place == tmp)
		add_option(advice, "--private-tmp", "it gets an empty, labelled /tmp and /dev/shm");
	if (place && place != home)
		add_option(advice, "--isolate",
			   "it gets its own labelled copy of all such folders");
	if (!label_first && !scratch)
		advise_label(report, is_file ? report->object : folder, advice);
	advice->needless = scratch;

	if (report->scrutiny < SCRUTINY_LOCAL)
		return;
	look_at(folder, &sight, NULL);
	if (sight.outcome == SIGHT_MISSING) {
		advice->useless = true;
		list_free(&advice->warnings);
		list_addf(
			&advice->warnings,
			"no row can name %s, which is not there. If it is in a container, label the "
			"folder of the host that it shows",
			folder);
	} else if (is_within(folder, "/run") && !scratch) {
		list_add(
			&advice->warnings,
			"/run is made afresh at each boot, so the row lasts only with the setting refresh on");
	}
}

static void advise_private_net(struct advice *advice)
{
	add_option(advice, "--private-net",
		   "it gets a labelled network, if only its own processes need to reach it");
	add_option(advice, "--isolate", "the same, and its own /tmp and home folder too");
}

/* For an object that no row but `anywhere` covers. The words are the kernel's. */
static void advise_without_destination(const struct obstacle_report *report, struct advice *advice)
{
	const char *object = report->object;

	if (strcmp(object, "the network") == 0)
		advise_private_net(advice);
	else if (strcmp(object, "a System V IPC object") == 0)
		add_option(advice, "--isolate", "it gets its own System V keys and objects");
	else if (starts_with(object, "pipe:") || starts_with(object, "/dev/pts/") ||
		 starts_with(object, "/dev/tty") || strcmp(object, "a socket") == 0)
		add_fix(advice,
			format("if this is the command's output, start it with 'citadel run', and "
			       "give that --output FILE or have the tag released to 'output'"));
	else if (strcmp(object, "another process") == 0 || strcmp(object, "a UNIX socket") == 0)
		add_fix(advice, format("start the other process under the same label"));
	else if (strcmp(object, "a network other than the host's") == 0)
		add_fix(advice,
			format("a connect: row counts only in the host's network: give podman "
			       "--network host for that, or --network none for a labelled loopback"));
	else if (object[0] == '/' && !is_within(object, "/dev"))
		advise_label(report, object, advice);
}

/* A name server, or the socket of systemd's. */
static bool is_look_up(const char *destination)
{
	return starts_with(destination, "connect:/run/systemd/resolve/") ||
	       (starts_with(destination, "connect:") &&
		strcmp(strrchr(destination, ':'), ":53") == 0);
}

static void advise_output(const struct obstacle_report *report, struct advice *advice)
{
	add_option(advice, "--output FILE", "what it prints goes to a labelled file");
	if (!is_redirection(report->problem))
		return;
	add_fix(advice,
		format("let it print to the terminal: put any pipe inside the run, and use 'ssh -t'"));
	/* The owner chose `terminal` over this row, so it is not to be appended unread. */
	advice->needless = true;
}

static void advise_release(const struct obstacle_report *report, struct advice *advice)
{
	const char *destination =
		report->suggestion->verbatim ? "" : report->suggestion->destination;

	if (starts_with(destination, DIRECTORY))
		advise_folder(report, destination + strlen(DIRECTORY), advice);
	else if (starts_with(destination, "accept:"))
		advise_private_net(advice);
	else if (is_look_up(destination))
		add_option(
			advice, "--isolate",
			"it then needs no name server, only a host: or https:// row for each name");
	else if (strcmp(destination, "output") == 0 || strcmp(destination, "terminal") == 0)
		advise_output(report, advice);
	else if (!*destination)
		advise_without_destination(report, advice);
}

/* The words are those of the kernel's decide/network.c. */
const char *advice_on_reason(const char *reason)
{
	if (strcmp(reason, "the gateway is not running") == 0)
		return "root can start it: systemctl start citadel-gateway";
	if (starts_with(reason, "the gateway did not start a worker") ||
	    starts_with(reason, "the gateway could not start a worker"))
		return "try again; if it lasts, root can read 'journalctl -u citadel-gateway'";
	if (starts_with(reason, "too many users and programs have used"))
		return "split the work between several runs of 'citadel run --isolate'";
	return "";
}

char *replaced_problem(const char *program)
{
	return format(
		"a row allows this for %s, but that file has been replaced or written since the "
		"policy was applied",
		program);
}

static bool ran_named_program(const struct obstacle_report *report)
{
	struct sight sight;
	AUTO_FREE char *old = NULL;

	if (!*report->program)
		return false;
	snprintf(sight.path, sizeof(sight.path), "%s", report->program);
	if (report->scrutiny == SCRUTINY_LOCAL)
		look_at(report->program, &sight, NULL);
	old = format("%s" DELETED, sight.path);
	return strcmp(report->executable, sight.path) == 0 || strcmp(report->executable, old) == 0;
}

struct advice advice_on(const struct obstacle_report *report)
{
	struct advice advice = { 0 };

	if (ran_named_program(report)) {
		advice.problem = replaced_problem(report->program);
		advice.useless = true;
		add_fix(&advice, format(REFRESH_ADVICE))->command = format("citadel refresh");
		list_add(
			&advice.warnings,
			"a program does not count either while it is traced or in a user namespace, "
			"which --private-tmp and --private-net need unless root gives them; --isolate does not");
		return advice;
	}
	suggestion_warnings(report->suggestion, report->scrutiny, &advice.warnings);
	if (report->leaks ||
	    (!report->suggestion->verbatim && report->suggestion->effect == EFFECT_RELEASE))
		advise_release(report, &advice);
	return advice;
}

void advice_free(struct advice *advice)
{
	for (struct fix *fix = advice->fixes; fix < advice->fixes + advice->count; fix++) {
		free(fix->text);
		free(fix->option);
		free(fix->command);
		free(fix->row);
	}
	free(advice->problem);
	list_free(&advice->warnings);
}
