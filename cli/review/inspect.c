// SPDX-License-Identifier: Apache-2.0
#include "cli/review/inspect.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/files/reach.h"
#include "cli/review/display.h"
#include "cli/review/folder.h"
#include "cli/review/submissions.h"
#include "cli/review/summary.h"
#include "cli/util/file.h"
#include "cli/util/text.h"

struct inspection {
	const Citadel__Submission *submission;
	struct list tags;
	/* The frozen copy, with O_PATH. */
	int copy;
	bool json;
	unsigned int columns;
	/* NULL if the files are to be shown. */
	const char *folder;
	bool folder_is_made;
};

static void inspection_free(struct inspection *inspection)
{
	list_free(&inspection->tags);
	cleanup_close(&inspection->copy);
}

#define AUTO_INSPECTION __attribute__((cleanup(inspection_free)))

static bool has_tags(int fd, const struct list *tags)
{
	AUTO_RESULT struct citadel_label *label = NULL;

	return citadel_label_fd(fd, &label) == 0 && same_items(label->secrecy, tags->items);
}

/* It is read once, so that what is shown is what was compared with the monitor's digest. */
static bool read_copy(const struct inspection *inspection, struct buffer *bytes,
		      struct arena *arena, struct failure *failure)
{
	uint8_t digest[crypto_hash_sha256_BYTES];
	const Citadel__Submission *known;
	AUTO_CLOSE int fd = -1;
	struct stat file;

	if (fstat(inspection->copy, &file) < 0 || !S_ISREG(file.st_mode) ||
	    !has_tags(inspection->copy, &inspection->tags))
		return fail_plainly(failure, TROUBLE_CHANGED);
	if (!take_tags(&inspection->tags, failure))
		return false;
	known = submission_find(inspection->submission->id.data, arena);
	if (!known)
		return fail_with(failure, TROUBLE_READ, "%s", citadel_reason());
	if (known->sha256.len != sizeof(digest))
		return fail_with(failure, TROUBLE_READ,
				 "this process has an integrity tag that the frozen copy lacks");
	fd = reopen(inspection->copy, O_RDONLY);
	if (fd < 0 || read_all(fd, MAX_FROZEN_SIZE, bytes) < 0)
		return errno == EFBIG ? fail_plainly(failure, TROUBLE_MALFORMED)
				      : fail_with(failure, TROUBLE_READ,
						  "cannot read the frozen copy: %m");
	crypto_hash_sha256(digest, bytes_of(bytes).data, bytes->size);
	return memcmp(digest, known->sha256.data, sizeof(digest)) == 0 ||
	       fail_plainly(failure, TROUBLE_CHANGED);
}

static bool extract(const struct inspection *inspection, const struct contents *contents,
		    struct failure *failure)
{
	AUTO_CLOSE int fd = -1;

	if (inspection->folder_is_made || mkdir(inspection->folder, 0700) == 0)
		fd = open(inspection->folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return fail_with(failure, TROUBLE_WRITE, "cannot make %s: %m", inspection->folder);
	/* A release to a directory would take them off. */
	if (!has_tags(fd, &inspection->tags))
		return fail_with(failure, TROUBLE_WRITE, "%s would not have the submission's tags",
				 inspection->folder);
	return write_files(contents, fd, inspection->folder, failure);
}

static void show(const struct inspection *inspection, const struct contents *contents)
{
	if (inspection->json) {
		json_t *json = json_of_submission(inspection->submission);

		json_object_set_new(json, "files", json_of_files(contents));
		print_json(json);
	} else {
		print_summary(inspection->submission);
		display_files(contents, inspection->columns);
	}
}

static bool inspect(const void *context, struct failure *failure)
{
	SCOPED_ARENA arena = { .budget = CONTENTS_BUDGET + ANSWER_BUDGET };
	const struct inspection *inspection = context;
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct contents contents;
	struct problem problem;

	if (!read_copy(inspection, &bytes, &arena, failure))
		return false;
	if (!contents_parse(bytes_of(&bytes), &arena, &contents, &problem)) {
		fail_plainly(failure, TROUBLE_MALFORMED);
		return fail_with(failure, TROUBLE_MALFORMED, "%s: %s", failure->text,
				 problem.cause);
	}
	if (inspection->folder)
		return extract(inspection, &contents, failure);
	show(inspection, &contents);
	return true;
}

static struct inspection inspection_of(const Citadel__Submission *submission)
{
	struct inspection inspection = { .submission = submission, .copy = copy_open(submission) };

	list_tags(submission, &inspection.tags);
	return inspection;
}

int show_submission(const Citadel__Submission *submission, bool json)
{
	AUTO_INSPECTION struct inspection inspection = inspection_of(submission);
	enum trouble trouble;

	if (inspection.copy < 0)
		return -1;
	inspection.json = json;
	inspection.columns = terminal_columns();
	trouble = work_apart(inspect, &inspection);
	if (trouble == TROUBLE_OUTPUT)
		explain_output(&inspection.tags);
	return trouble ? -1 : 0;
}

static int make_labelled(const char *folder, const struct list *tags)
{
	struct citadel_change change = { .size = sizeof(change), .secrecy = tags->items };
	AUTO_CLOSE int fd = -1;

	if (mkdir(folder, 0700) < 0)
		return complain("cannot make %s: %m", folder);
	fd = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (citadel_change_fd(fd, &change, 0, NULL) == 0)
		return 0;
	complain("cannot label %s: %s", folder, citadel_reason());
	rmdir(folder);
	return -1;
}

/* Only this process can make the folder in an unlabelled one, and only the child in any other. */
int extract_submission(const Citadel__Submission *submission, const char *folder)
{
	AUTO_INSPECTION struct inspection inspection = inspection_of(submission);
	AUTO_LIST struct list in_way = { 0 };

	inspection.folder = folder;
	inspection.folder_is_made = !find_tags_in_way(folder, &in_way);
	if (inspection.copy < 0 ||
	    (inspection.folder_is_made && make_labelled(folder, &inspection.tags) < 0))
		return -1;
	if (!work_apart(inspect, &inspection))
		return 0;
	if (inspection.folder_is_made)
		rmdir(folder);
	return -1;
}
