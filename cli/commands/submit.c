// SPDX-License-Identifier: Apache-2.0
/* citadel submit. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/files/reach.h"
#include "cli/review/freeze.h"
#include "cli/review/submissions.h"
#include "cli/review/summary.h"
#include "cli/util/file.h"
#include "cli/util/text.h"

/* With O_PATH, since a file's label cannot change while it is open in any other way. */
static int make_nameless_file(void)
{
	AUTO_CLOSE int made = open(SUBMISSIONS_FOLDER, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	int fd = made < 0 || fchmod(made, 0600) < 0 ? -1 : reopen(made, O_PATH);

	if (fd >= 0)
		return fd;
	if (errno == ENOENT)
		return complain("there is no " SUBMISSIONS_FOLDER "; root can make it with "
				"'systemd-tmpfiles --create citadel-ifc.conf', or 'mkdir -m 1733'");
	return complain("cannot make a file in " SUBMISSIONS_FOLDER ": %m");
}

/* Only root can open the folder to sync it, but syncing the file saves its new name too. */
static int name_copy(int copy, const Citadel__Submission *submission)
{
	AUTO_FREE char *from = format("/proc/self/fd/%d", copy);
	AUTO_FREE char *path = copy_path(submission);
	AUTO_CLOSE int fd = reopen(copy, O_WRONLY);

	if (fd < 0 || fchmod(fd, 0444) < 0 ||
	    linkat(AT_FDCWD, from, AT_FDCWD, path, AT_SYMLINK_FOLLOW) < 0 || fsync(fd) < 0)
		return complain("cannot make %s: %m", path);
	return 0;
}

static int submit(const struct arguments *arguments)
{
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
	AUTO_CLOSE int copy = submissions_sweep() < 0 ? -1 : make_nameless_file();
	const Citadel__Submission *submission;
	AUTO_FREE char *id = NULL;

	if (copy < 0 || freeze(arguments->operands, copy) < 0)
		return -1;
	submission = submission_make(copy, &arena);
	if (!submission)
		return complain_reason();
	if (name_copy(copy, submission) < 0) {
		submission_step(submission, STEP(REJECT), -1, &arena);
		return -1;
	}
	id = id_text(submission);
	if (arguments->json)
		print_json(json_of_submission(submission));
	else
		say("%s", id);
	return 0;
}

int command_submit(const struct arguments *arguments)
{
	/* The monitor would refuse too, but making the copy fails first, and less clearly. */
	if (has_secrecy())
		return exit_status(complain(
			"only an unlabelled process outside citadel run may submit files"));
	return exit_status(submit(arguments));
}
