// SPDX-License-Identifier: Apache-2.0
/* The command's label: taking it on, giving it to files, and trying it out first. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/analysis/suggestion.h"
#include "cli/host/probe.h"
#include "cli/run/run.h"
#include "cli/util/child.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

/* The bits of the trial's exit status, which is all that a labelled child can tell its parent. */
enum {
	NO_LABEL = 1,
	NO_STDOUT = 2,
	NO_STDERR = 4,
	/* Beside one of those two: every missing tag is released to the terminal. */
	REDIRECTED = 1,
	/* This and the bits above it stand for secrecy tags that lack a release. */
	FIRST_TAG = 8
};

#define TAGS_PER_TRIAL 4

struct trial {
	const struct run *run;
	/* Which of the secrecy tags FIRST_TAG stands for. */
	size_t first;
};

static struct citadel_change change_of(const struct run *run)
{
	return (struct citadel_change){
		.size = sizeof(struct citadel_change),
		.secrecy = run->secrecy.items,
		.integrity = run->integrity.items,
	};
}

static void suggest_grant(const struct run *run, const char *cause)
{
	AUTO_SUGGESTION struct suggestion grant = { 0 };
	AUTO_LIST struct list warnings = { 0 };
	AUTO_FREE char *row = NULL;

	if (!suggestion_from_cause(cause, geteuid(), &grant))
		return;
	grant.integrity = contains(run->integrity.items, grant.tag);
	row = suggestion_sql(&grant, true);
	suggestion_warnings(&grant, SCRUTINY_FULL, &warnings);
	say_to(stderr, "The owner can add to the policy:");
	say_to(stderr, "  %s", row);
	for (size_t i = 0; i < warnings.count; i++)
		say_to(stderr, "Warning: %s.", warnings.items[i]);
}

int take_label(const struct run *run)
{
	struct citadel_change change = change_of(run);

	if (citadel_change_self(&change, CITADEL_STRIP | CITADEL_KEEP_OUTPUT, NULL) == 0)
		return 0;
	complain("cannot take on the label: %s", citadel_reason());
	suggest_grant(run, citadel_reason());
	return -1;
}

int give_label(const struct run *run, int fd, const char *name)
{
	struct citadel_change change = change_of(run);

	if (!run->secrecy.count && !run->integrity.count)
		return 0;
	if (citadel_change_fd(fd, &change, 0, NULL) < 0)
		return complain("cannot label %s: %s", name, citadel_reason());
	return 0;
}

int adopt_label(struct run *run, const char *path)
{
	AUTO_RESULT struct citadel_label *label = NULL;

	if (citadel_label_path(path, 0, &label) < 0)
		return complain("cannot find the label of %s: %s", path, citadel_reason());
	list_add_all(&run->secrecy, label->secrecy);
	list_add_all(&run->integrity, label->integrity);
	list_sort(&run->secrecy);
	list_sort(&run->integrity);
	return 0;
}

bool has_label(const struct run *run, const char *path)
{
	AUTO_RESULT struct citadel_label *label = NULL;

	return citadel_label_path(path, 0, &label) == 0 &&
	       same_items(label->secrecy, run->secrecy.items) &&
	       same_items(label->integrity, run->integrity.items);
}

void run_free(struct run *run)
{
	list_free(&run->secrecy);
	list_free(&run->integrity);
	list_free(&run->kept);
	free(run->tmpdir);
	free(run->home);
	free(run->layer);
}

/* REDIRECTED, and the bits of the tags that stood in the way of this process; 0 if not known. */
static int explain_refusal(const struct trial *trial)
{
	const struct list *secrecy = &trial->run->secrecy;
	AUTO_RESULT struct citadel_why *why = NULL;
	bool redirected = true;
	int tags = 0;

	if (citadel_why(CITADEL_OWN_LABEL, &why) < 0 || !why->refusals[0] ||
	    why->refusals[0]->pid != getpid())
		return 0;
	for (const struct citadel_obstacle *const *next = why->refusals[0]->obstacles; *next;
	     next++) {
		redirected = redirected && is_redirection((*next)->problem);
		for (size_t i = 0; i < TAGS_PER_TRIAL && trial->first + i < secrecy->count; i++)
			if (strcmp((*next)->tag, secrecy->items[trial->first + i]) == 0)
				tags |= FIRST_TAG << i;
	}
	return tags | (redirected && why->refusals[0]->obstacles[0] ? REDIRECTED : 0);
}

static int run_trial(const void *argument)
{
	const struct trial *trial = argument;
	bool probe_stdout = !trial->run->arguments->output && can_probe(STDOUT_FILENO);
	bool probe_stderr = !trial->run->arguments->output && can_probe(STDERR_FILENO);
	int outcome = 0;

	if (take_label(trial->run) < 0)
		return NO_LABEL;
	if (probe_stderr && write_is_refused(STDERR_FILENO))
		outcome |= NO_STDERR;
	if (probe_stdout && write_is_refused(STDOUT_FILENO))
		outcome |= NO_STDOUT;
	return outcome ? outcome | explain_refusal(trial) : 0;
}

/* `outcome` is the first trial's. It takes another for each further group of tags. */
static void list_unreleased(const struct run *run, int outcome, struct list *tags)
{
	for (size_t i = 0; i < run->secrecy.count; i++) {
		if (i && i % TAGS_PER_TRIAL == 0)
			outcome = in_child(run_trial, &(struct trial){ run, i });
		if (outcome > 0 && outcome < KILLED_BY && outcome & FIRST_TAG << i % TAGS_PER_TRIAL)
			list_add(tags, run->secrecy.items[i]);
	}
	if (!tags->count)
		list_add_all(tags, run->secrecy.items);
}

static void warn_of_output(const struct run *run, int outcome)
{
	AUTO_LIST struct list tags = { 0 };
	bool terminal = (!(outcome & NO_STDOUT) || isatty(STDOUT_FILENO)) &&
			(!(outcome & NO_STDERR) || isatty(STDERR_FILENO));

	list_unreleased(run, outcome, &tags);
	complain("warning: %s will not be able to write to its standard %s%s",
		 run->arguments->operands[0], outcome & NO_STDOUT ? "output" : "error",
		 outcome & NO_STDOUT && outcome & NO_STDERR ? " or error" : "");
	if (outcome & REDIRECTED)
		say_to(stderr,
		       "The policy lets it print to a terminal, but not to a file, pipe or socket.");
	say_to(stderr, "Give --output FILE, or have the owner add to the policy:");
	suggest_output_rows(tags.items, terminal);
}

int try_label(const struct run *run)
{
	int outcome;

	if (!run->arguments->secrecy.count && !run->arguments->integrity.count)
		return 0;
	outcome = in_child(run_trial, &(struct trial){ run, 0 });
	if (outcome > KILLED_BY)
		return complain("cannot try the label: %s", strsignal(outcome - KILLED_BY));
	if (outcome < 0 || outcome == NO_LABEL)
		return -1;
	if (outcome)
		warn_of_output(run, outcome);
	return 0;
}
