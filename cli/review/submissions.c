// SPDX-License-Identifier: Apache-2.0
#include "cli/review/submissions.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/review/contents.h"
#include "cli/review/summary.h"
#include "cli/util/text.h"

#define WANTED CITADEL__RESULT__RESULT_SUBMISSIONS

static bool parse_id(const char *text, uint8_t id[SUBMISSION_ID_SIZE])
{
	return strlen(text) == (size_t)2 * SUBMISSION_ID_SIZE &&
	       sodium_hex2bin(id, SUBMISSION_ID_SIZE, text, strlen(text), NULL, NULL, NULL) == 0;
}

bool id_from_text(const struct arguments *arguments, const char *text,
		  uint8_t id[SUBMISSION_ID_SIZE])
{
	if (parse_id(text, id))
		return true;
	wrong_usage(arguments->command,
		    "a submission's id is 32 hex digits, as 'citadel review' lists them, not '%s'",
		    text);
	return false;
}

static const Citadel__Submission *only_one(struct answer answer)
{
	if (!answer.result)
		return NULL;
	if (answer.result->submissions->n_submissions != 1) {
		complain("the monitor's reply is not of one submission");
		exit(EXIT_FAILURE);
	}
	return answer.result->submissions->submissions[0];
}

const Citadel__Submission *submission_make(int copy, struct arena *arena)
{
	Citadel__SubmitCall submit = CITADEL__SUBMIT_CALL__INIT;
	Citadel__Request request = REQUEST(EXAMINE);
	Citadel__Call call = CITADEL__CALL__INIT;

	call.call_case = CITADEL__CALL__CALL_SUBMIT;
	call.submit = &submit;
	request.fd = (uint32_t)copy;
	request.head = true;
	return only_one(send_request(-1, request, &call, WANTED, arena));
}

static struct answer ask(const uint8_t *id, uint64_t from, struct arena *arena)
{
	Citadel__SubmissionsCall wanted = CITADEL__SUBMISSIONS_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;

	wanted.submission = (ProtobufCBinaryData){ id ? SUBMISSION_ID_SIZE : 0, (uint8_t *)id };
	wanted.from = from;
	call.call_case = CITADEL__CALL__CALL_SUBMISSIONS;
	call.submissions = &wanted;
	return send_request(-1, REQUEST(CALL), &call, WANTED, arena);
}

const Citadel__Submission *submission_find(const uint8_t id[SUBMISSION_ID_SIZE],
					   struct arena *arena)
{
	return only_one(ask(id, 0, arena));
}

static struct answer send_verdict(const Citadel__Submission *submission, Citadel__ReviewStep step,
				  int copy, struct arena *arena)
{
	Citadel__Request request = step == STEP(APPROVE) ? REQUEST(EXAMINE) : REQUEST(CALL);
	Citadel__VerdictCall verdict = CITADEL__VERDICT_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;

	verdict.submission = submission->id;
	verdict.step = step;
	call.call_case = CITADEL__CALL__CALL_VERDICT;
	call.verdict = &verdict;
	if (step == STEP(APPROVE))
		request.fd = (uint32_t)copy;
	return send_request(-1, request, &call, step == STEP(FORGET) ? 0 : WANTED, arena);
}

const Citadel__Submission *submission_step(const Citadel__Submission *submission,
					   Citadel__ReviewStep step, int copy, struct arena *arena)
{
	return only_one(send_verdict(submission, step, copy, arena));
}

int submissions_each(void (*visit)(void *context, const Citadel__Submission *submission),
		     void *context)
{
	uint64_t from = 0;

	do {
		SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
		const Citadel__Result *result = ask(NULL, from, &arena).result;

		if (!result)
			return complain_reason();
		for (size_t i = 0; i < result->submissions->n_submissions; i++)
			visit(context, result->submissions->submissions[i]);
		from = result->submissions->next;
	} while (from);
	return 0;
}

char *copy_path(const Citadel__Submission *submission)
{
	AUTO_FREE char *id = id_text(submission);

	return format(SUBMISSIONS_FOLDER "/%s", id);
}

int copy_open(const Citadel__Submission *submission)
{
	AUTO_FREE char *path = copy_path(submission);
	int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (fd >= 0)
		return fd;
	if (errno != ENOENT)
		return complain("cannot open %s: %m", path);
	if (submission->state == STATE(OPEN))
		return complain("the frozen copy %s is gone, so the files must be submitted again",
				path);
	return complain("the submission %s %s, and its frozen copy is gone",
			submission->state == STATE(EXPIRED) ? "has" : "was",
			state_name(submission));
}

void copy_remove(const Citadel__Submission *submission)
{
	AUTO_FREE char *path = copy_path(submission);

	unlink(path);
}

/* Whose it is, the folder and the monitor decide: this process may have a subordinate id. */
static void sweep_one(void *count, const Citadel__Submission *submission)
{
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };

	if (submission->state == STATE(OPEN))
		return;
	copy_remove(submission);
	if (send_verdict(submission, STEP(FORGET), -1, &arena).result)
		++*(int *)count;
}

/* A copy gets its name only once the monitor knows of it, so none is taken for a stray too soon. */
static bool is_stray(const char *name)
{
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
	uint8_t id[SUBMISSION_ID_SIZE];

	return !parse_id(name, id) || (!submission_find(id, &arena) && errno == ENOENT);
}

static int sweep_strays(void)
{
	DIR *folder = opendir(SUBMISSIONS_FOLDER);
	int count = 0;

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		if (!is_plain_path(entry->d_name) || !is_stray(entry->d_name))
			continue;
		if (unlinkat(dirfd(folder), entry->d_name, 0) == 0)
			count++;
		else
			complain("warning: cannot remove " SUBMISSIONS_FOLDER "/%s: %m",
				 entry->d_name);
	}
	if (folder)
		closedir(folder);
	return count;
}

/* Only to an admin does the monitor show every submission, and the version of its store. */
static bool sees_all(void)
{
	AUTO_RESULT struct citadel_monitor_status *status = NULL;

	return geteuid() == 0 && citadel_monitor_status(&status) == 0 && status->store_version;
}

int submissions_sweep(void)
{
	int count = 0;

	if (submissions_each(sweep_one, &count) < 0)
		return -1;
	return count + (sees_all() ? sweep_strays() : 0);
}
