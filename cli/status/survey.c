// SPDX-License-Identifier: Apache-2.0
#include "cli/status/survey.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/files/links.h"
#include "cli/files/progress.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "client-lib/tools.h"

/* What a quick survey may spend, in files of a tree. A row's own file costs a round trip. */
#define QUICK_BUDGET 20000
#define COST_OF_ROW 20
#define MAX_PRINTED 20

static void add_finding(struct file_survey *survey, const struct citadel_survey *file,
			const char *kind, uint64_t files, char *problem)
{
	if (strcmp(kind, "links_out") != 0 && strcmp(kind, "named_outside") != 0)
		survey->mendable = true;
	if (!survey->findings)
		survey->findings = must(json_array());
	json_array_append_new(survey->findings,
			      json_pack("{ss ss so sI so}", "finding", kind, "named_as", file->kind,
					"path", json_of_text(file->path), "files",
					(json_int_t)files, "problem", json_of_text(problem)));
	free(problem);
}

static char *replaced_text(const struct citadel_survey *file)
{
	if (strcmp(file->kind, "path") == 0)
		return format("%s is gone or is not the file that was labelled", file->path);
	return format("the %s %s has been %s since 'apply', so its rows do not count for it",
		      file->kind, file->path,
		      strcmp(file->kind, "program") == 0 ? "written or replaced"
							 : "moved or replaced");
}

static void note(struct file_survey *survey, const struct citadel_survey *file)
{
	if (file->replaced)
		add_finding(survey, file, "replaced", 1, replaced_text(file));
	if (file->unlabelled)
		add_finding(survey, file, "unlabelled", file->unlabelled,
			    format("%" PRIu64 " file%s under %s lack%s its label", file->unlabelled,
				   plural(file->unlabelled), file->path,
				   file->unlabelled == 1 ? "s" : ""));
	if (file->unreadable && strcmp(file->kind, "path") != 0)
		add_finding(survey, file, "unreadable", 1,
			    format("the %s %s cannot be read, or needs --all-files for its size",
				   file->kind, file->path));
	else if (file->unreadable)
		add_finding(survey, file, "unreadable", file->unreadable,
			    format("%" PRIu64 " file%s under %s cannot keep a label, or be read",
				   file->unreadable, plural(file->unreadable), file->path));
	if (file->links_out)
		add_finding(survey, file, "links_out", file->links_out,
			    links_out_text(file->links_out, file->path));
	if (file->named_outside)
		add_finding(survey, file, "named_outside", file->named_outside,
			    named_outside_text(file->named_outside, file->path));
}

/* Where files were left, a tree that has been looked through, before `unseen`, speaks for itself.
 */
static void note_unfinished(struct file_survey *survey, uint32_t unseen, bool all_files)
{
	for (uint32_t from = 0, spent = 0; all_files || spent < QUICK_BUDGET;
	     spent += COST_OF_ROW) {
		AUTO_RESULT struct citadel_survey *file = NULL;

		if (citadel_unfinished(from, &file) < 0 && !survey->trouble)
			survey->trouble = format("%s", citadel_reason());
		if (!file)
			return;
		if (file->interrupted)
			add_finding(survey, file, "unfinished", 0,
				    format("'apply' did not finish labelling %s, or is still at it",
					   file->path));
		else if (file->next > unseen)
			add_finding(
				survey, file, "unfinished", 0,
				format("'apply' left busy or failed files under %s", file->path));
		from = file->interrupted || file->next > unseen ? file->next : unseen;
	}
	survey->partial = true;
}

/* Returns where a survey would have to go on, to see all that this one has not. */
static uint32_t go_through(struct file_survey *survey, bool all_files)
{
	uint64_t spent = 0;

	for (uint32_t from = 0;;) {
		AUTO_RESULT struct citadel_survey *file = NULL;
		uint64_t files;

		if (citadel_survey(from, !all_files, &file) < 0) {
			survey->trouble = format("%s", citadel_reason());
			return from;
		}
		if (!file)
			return from;
		note(survey, file);
		files = file->labelled + file->unlabelled + file->unreadable;
		survey->files += files ? files : 1;
		spent += files + COST_OF_ROW;
		if (!all_files && spent >= QUICK_BUDGET) {
			survey->partial = true;
			return from;
		}
		from = file->next;
	}
}

void file_survey_make(struct file_survey *survey, bool all_files)
{
	AUTO_PROGRESS struct progress progress = { 0 };

	survey->made = true;
	if (all_files)
		progress_start(&progress);
	note_unfinished(survey, go_through(survey, all_files), all_files);
}

void file_survey_free(struct file_survey *survey)
{
	json_decref(survey->findings);
	free(survey->trouble);
}

void file_survey_print(const struct file_survey *survey)
{
	size_t count = json_array_size(survey->findings);
	const char *verdict = "all as 'apply' left them";

	if (!survey->made)
		return;
	if (survey->trouble && !survey->files && !count) {
		say("files        not looked at: %s", survey->trouble);
		return;
	}
	if (survey->mendable)
		verdict = "and not all are as 'apply' left them:";
	else if (count)
		verdict = "and some reach outside their trees:";
	say("files        %" PRIu64 " looked at, %s", survey->files, verdict);
	for (size_t i = 0; i < count && i < MAX_PRINTED; i++)
		say("             - %s", json_string_value(json_object_get(
						 json_array_get(survey->findings, i), "problem")));
	if (count > MAX_PRINTED)
		say("             - and %zu more, which --json lists", count - MAX_PRINTED);
	if (survey->mendable)
		say("             If you trust what is there now, apply the policy again.");
	if (survey->partial)
		say("             There may be more: --all-files looks at every one.");
	if (survey->trouble)
		say("             The rest could not be looked at: %s", survey->trouble);
}

json_t *json_of_file_survey(const struct file_survey *survey)
{
	if (!survey->made)
		return json_null();
	return json_pack("{sI sb so so}", "looked_at", (json_int_t)survey->files, "complete",
			 !survey->partial && !survey->trouble, "trouble",
			 json_of_text(survey->trouble), "findings",
			 survey->findings ? json_incref(survey->findings) : json_array());
}
