// SPDX-License-Identifier: Apache-2.0
/* citadel review, approve and reject. */
#include "cli/commands/commands.h"
#include "cli/review/inspect.h"
#include "cli/review/submissions.h"
#include "cli/review/summary.h"
#include "cli/util/text.h"

#define COLUMNS "%-32s  %-9s  %-10s  %-20s  %s"

static void print_row(void *rows, const Citadel__Submission *submission)
{
	AUTO_FREE char *id = id_text(submission);
	AUTO_FREE char *made = time_text(submission->time);
	AUTO_FREE char *tallies = tallies_text(submission);

	if (!(*(size_t *)rows)++)
		say(COLUMNS, "ID", "STATE", "SUBMITTER", "SUBMITTED", "APPROVALS");
	say(COLUMNS, id, state_name(submission), user_name(submission->submitter), made, tallies);
}

static void add_item(void *array, const Citadel__Submission *submission)
{
	json_array_append_new(array, json_of_submission(submission));
}

static int list(bool json)
{
	AUTO_JSON json_t *array = must(json_array());
	size_t rows = 0;

	if ((json ? submissions_each(add_item, array) : submissions_each(print_row, &rows)) < 0)
		return -1;
	if (json)
		print_json(json_incref(array));
	else if (!rows)
		say("There is no submission that you made or may review.");
	return 0;
}

static int sweep(bool json)
{
	int count = submissions_sweep();

	if (count < 0)
		return -1;
	if (json)
		print_json(json_pack("{si}", "removed", count));
	else
		say("Removed %d submission%s.", count, plural((uint64_t)count));
	return 0;
}

static int report(const struct arguments *arguments, const Citadel__Submission *submission)
{
	if (!submission)
		return complain_reason();
	if (arguments->json)
		print_json(json_of_submission(submission));
	else
		print_summary(submission);
	return 0;
}

static int review(const struct arguments *arguments, const Citadel__Submission *submission,
		  struct arena *arena)
{
	(void)arena;
	if (!arguments->extract)
		return show_submission(submission, arguments->json);
	return extract_submission(submission, arguments->extract) < 0
		       ? -1
		       : report(arguments, submission);
}

static int approve(const struct arguments *arguments, const Citadel__Submission *submission,
		   struct arena *arena)
{
	AUTO_CLOSE int copy = copy_open(submission);

	if (copy < 0)
		return -1;
	return report(arguments, submission_step(submission, STEP(APPROVE), copy, arena));
}

static int reject(const struct arguments *arguments, const Citadel__Submission *submission,
		  struct arena *arena)
{
	const Citadel__Submission *rejected = submission_step(submission, STEP(REJECT), -1, arena);

	if (rejected)
		copy_remove(rejected);
	return report(arguments, rejected);
}

static int with_submission(const struct arguments *arguments,
			   int (*act)(const struct arguments *arguments,
				      const Citadel__Submission *submission, struct arena *arena))
{
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
	const Citadel__Submission *submission;
	uint8_t id[SUBMISSION_ID_SIZE];

	if (!id_from_text(arguments, arguments->operands[0], id))
		return EXIT_USAGE;
	submission = submission_find(id, &arena);
	return exit_status(submission ? act(arguments, submission, &arena) : complain_reason());
}

int command_review(const struct arguments *arguments)
{
	char **operands = arguments->operands;
	const char *surplus = operands[0] && !arguments->sweep ? operands[1] : operands[0];

	if (surplus)
		return wrong_usage(arguments->command, "unexpected argument '%s'", surplus);
	if (operands[0])
		return with_submission(arguments, review);
	if (arguments->extract)
		return wrong_usage(arguments->command, "--extract needs an ID");
	return exit_status(arguments->sweep ? sweep(arguments->json) : list(arguments->json));
}

int command_approve(const struct arguments *arguments)
{
	return with_submission(arguments, approve);
}

int command_reject(const struct arguments *arguments)
{
	return with_submission(arguments, reject);
}
