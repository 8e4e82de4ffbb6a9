// SPDX-License-Identifier: Apache-2.0
#include "cli/review/apart.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/analysis/suggestion.h"
#include "cli/host/probe.h"
#include "cli/review/contents.h"
#include "cli/util/child.h"
#include "cli/util/text.h"

/* Added to the trouble if the child could not tell of it. */
#define SILENCED 64

static const char *const plain_words[] = {
	[TROUBLE_TAG] = "one of the files' tags cannot be taken on: you lack 'add' on it, or it "
			"conflicts with another",
	[TROUBLE_READ] = "a file or folder is missing, or cannot be read",
	[TROUBLE_WRITE] = "the copy cannot be written",
	[TROUBLE_TYPE] = "there is a symbolic link, or something else that is not a regular file",
	[TROUBLE_CONTENTS] = "a submission needs 1 to 4096 files, of at most 256 MiB in all, whose "
			     "names differ, have at most 1024 bytes and are not " RECEIPT_NAME,
	[TROUBLE_CHANGED] = "the frozen copy has changed since it was submitted, so no approval "
			    "counts for it",
	[TROUBLE_MALFORMED] = "the frozen copy is malformed and may hide something, so do not "
			      "approve it",
	[TROUBLE_OUTPUT] = "the policy does not let these files be shown here",
	[TROUBLE_LOST] = "the work was not finished",
};

struct job {
	bool (*work)(const void *context, struct failure *failure);
	const void *context;
};

void failure_free(struct failure *failure)
{
	free(failure->text);
}

bool fail_with(struct failure *failure, enum trouble trouble, const char *pattern, ...)
{
	va_list arguments;
	char *text;
	int size;

	va_start(arguments, pattern);
	size = vasprintf(&text, pattern, arguments);
	va_end(arguments);
	replace(&failure->text, must(size < 0 ? NULL : text));
	failure->trouble = trouble;
	return false;
}

bool fail_plainly(struct failure *failure, enum trouble trouble)
{
	return fail_with(failure, trouble, "%s", plain_words[trouble]);
}

static int do_job(const void *argument)
{
	const struct job *job = argument;
	AUTO_FAILURE struct failure failure = { 0 };

	if (citadel_change_self(NULL, CITADEL_KEEP_OUTPUT, NULL) < 0) {
		fail_with(&failure, TROUBLE_LOST, "%s", citadel_reason());
	} else if (job->work(job->context, &failure)) {
		if (fflush(stdout) == 0 && !ferror(stdout))
			return TROUBLE_NONE;
		if (errno == EACCES)
			return TROUBLE_OUTPUT;
		fail_with(&failure, TROUBLE_LOST, "cannot write the output: %m");
	}
	complain("%s", failure.text);
	return (int)failure.trouble | (ferror(stderr) ? SILENCED : 0);
}

enum trouble work_apart(bool (*work)(const void *context, struct failure *failure),
			const void *context)
{
	int outcome = in_child(do_job, &(struct job){ work, context });
	int trouble = outcome & ~SILENCED;

	if (outcome > KILLED_BY) {
		if (outcome - KILLED_BY == SIGPIPE)
			raise(SIGPIPE);
		complain("%s: %s", plain_words[TROUBLE_LOST], strsignal(outcome - KILLED_BY));
	}
	if (trouble < 0 || trouble > TROUBLE_LOST)
		return TROUBLE_LOST;
	if (outcome & SILENCED) {
		complain("%s", plain_words[trouble]);
		complain(
			"the details are as secret as the files, and no release lets them out here");
	}
	return (enum trouble)trouble;
}

bool take_tags(const struct list *tags, struct failure *failure)
{
	struct citadel_change change = { .size = sizeof(change), .secrecy = tags->items };
	AUTO_SUGGESTION struct suggestion grant = { 0 };
	AUTO_FREE char *row = NULL;

	if (!tags->count || citadel_change_self(&change, 0, NULL) == 0)
		return true;
	fail_with(failure, TROUBLE_TAG, "cannot take on the files' tags: %s", citadel_reason());
	if (!suggestion_from_cause(citadel_reason(), geteuid(), &grant))
		return false;
	row = suggestion_sql(&grant, true);
	return fail_with(failure, TROUBLE_TAG, "%s; the owner can add to the policy: %s",
			 failure->text, row);
}

bool find_lacking_tags(int fd, struct list *tags, struct failure *failure)
{
	AUTO_RESULT struct citadel_label *own = NULL;
	AUTO_RESULT struct citadel_label *label = NULL;

	if (citadel_label_self(&own) < 0 || citadel_label_fd(fd, &label) < 0)
		return fail_with(failure, TROUBLE_READ, "%s", citadel_reason());
	list_add_missing(tags, label->secrecy, own->secrecy);
	return true;
}

static int lacks_release(const void *tag)
{
	const char *tags[] = { tag, NULL };
	struct citadel_change change = { .size = sizeof(change), .secrecy = tags };

	return !can_probe(STDOUT_FILENO) ||
	       citadel_change_self(&change, CITADEL_KEEP_OUTPUT, NULL) < 0 ||
	       write_is_refused(STDOUT_FILENO);
}

void explain_output(const struct list *tags)
{
	AUTO_FREE char *user = format("user:%s", user_name(geteuid()));
	AUTO_FREE char *who = sql_literal(user);
	bool terminal = isatty(STDOUT_FILENO);

	complain("%s%s", plain_words[TROUBLE_OUTPUT],
		 terminal ? "" : "; a release to terminal does not cover a file or a pipe");
	say_to(stderr, "The owner can add to the policy:");
	for (size_t i = 0; i < tags->count; i++) {
		AUTO_FREE char *tag = sql_literal(tags->items[i]);

		if (tags->count == 1 || in_child(lacks_release, tags->items[i]))
			say_to(stderr,
			       "  INSERT INTO releases (who, tag, destination) VALUES (%s, %s, '%s');",
			       who, tag, terminal ? "terminal" : "output");
	}
}
