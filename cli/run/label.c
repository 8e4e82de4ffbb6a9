// SPDX-License-Identifier: Apache-2.0
/* The command's label: taking it on, giving it to files, and trying it out first. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/analysis/suggestion.h"
#include "cli/host/probe.h"
#include "cli/run/run.h"
#include "cli/util/child.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

/* The bits of the trial's exit status. */
enum {
	NO_LABEL = 1,
	NO_STDOUT = 2,
	NO_STDERR = 4
};

/* A note has a bit for each of this many tags. */
#define NOTED_TAGS 31

static struct citadel_change change_of(const struct run *run)
{
	return (struct citadel_change){
		.size = sizeof(struct citadel_change),
		.secrecy = run->secrecy.items,
		.integrity = run->integrity.items,
	};
}

/* The kernel keeps no record of a refused change, so `citadel why` cannot give this row. */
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

int note_open(struct run *run)
{
	run->note = memfd_create("citadel-run", MFD_CLOEXEC);
	return run->note < 0 ? complain("cannot make a file in memory: %m") : 0;
}

void note_leave(const struct run *run, uint32_t number)
{
	lseek(run->note, number, SEEK_SET);
}

uint32_t note_take(const struct run *run)
{
	off_t number = lseek(run->note, 0, SEEK_CUR);

	note_leave(run, 0);
	return number < 0 ? 0 : (uint32_t)number;
}

/* A bit for each secrecy tag that stood in the way of this process's refusal; 0 if not known. */
static uint32_t unreleased_tags(const struct run *run)
{
	AUTO_RESULT struct citadel_why *why = NULL;
	uint32_t tags = 0;

	if (run->secrecy.count == 1 || run->secrecy.count > NOTED_TAGS ||
	    citadel_why(CITADEL_OWN_LABEL, &why) < 0 || !why->refusals[0] ||
	    why->refusals[0]->pid != getpid())
		return 0;
	for (const struct citadel_obstacle *const *next = why->refusals[0]->obstacles; *next;
	     next++)
		for (size_t i = 0; i < run->secrecy.count; i++)
			if (strcmp((*next)->tag, run->secrecy.items[i]) == 0)
				tags |= 1U << i;
	return tags;
}

static int trial(const void *argument)
{
	const struct run *run = argument;
	bool probe_stdout = !run->arguments->output && can_probe(STDOUT_FILENO);
	bool probe_stderr = !run->arguments->output && can_probe(STDERR_FILENO);
	int outcome = 0;

	if (take_label(run) < 0)
		return NO_LABEL;
	if (probe_stderr && write_is_refused(STDERR_FILENO))
		outcome |= NO_STDERR;
	if (probe_stdout && write_is_refused(STDOUT_FILENO))
		outcome |= NO_STDOUT;
	if (outcome)
		note_leave(run, unreleased_tags(run));
	return outcome;
}

static void warn_of_output(const struct run *run, int outcome)
{
	const char *streams = outcome == NO_STDERR ? "error" : "output";
	uint32_t tags = note_take(run);

	complain("warning: %s will not be able to write to its standard %s%s",
		 run->arguments->operands[0], streams,
		 outcome == (NO_STDOUT | NO_STDERR) ? " or error" : "");
	say_to(stderr, "Give --output FILE, or have the owner add to the policy:");
	for (size_t i = 0; i < run->secrecy.count; i++) {
		AUTO_FREE char *row = output_release_row(run->secrecy.items[i]);

		if (!tags || (tags >> i & 1))
			say_to(stderr, "  %s", row);
	}
}

int try_label(const struct run *run)
{
	int outcome;

	if (!run->arguments->secrecy.count && !run->arguments->integrity.count)
		return 0;
	outcome = in_child(trial, run);
	if (outcome > KILLED_BY)
		return complain("cannot try the label: %s", strsignal(outcome - KILLED_BY));
	if (outcome < 0 || outcome == NO_LABEL)
		return -1;
	if (outcome)
		warn_of_output(run, outcome);
	return 0;
}
