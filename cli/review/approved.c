// SPDX-License-Identifier: Apache-2.0
#include "cli/review/approved.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/review/folder.h"
#include "cli/review/published.h"
#include "cli/review/submissions.h"
#include "cli/review/walk.h"
#include "cli/util/file.h"
#include "cli/util/text.h"

/* Has the kernel make an unlabelled copy. Returns the signed receipt; or complains, and no bytes.
 */
static ProtobufCBinaryData fetch(const Citadel__Submission *submission, int copy,
				 const char *destination, struct buffer *bytes, struct arena *arena)
{
	AUTO_CLOSE int target = memfd_create("submission", MFD_CLOEXEC);
	Citadel__PublishCall publish = CITADEL__PUBLISH_CALL__INIT;
	Citadel__Request request = REQUEST(PUBLISH);
	Citadel__Call call = CITADEL__CALL__INIT;
	const Citadel__Result *result;

	if (target < 0) {
		complain("cannot make a temporary file: %m");
		return (ProtobufCBinaryData){ 0 };
	}
	publish.submission = submission->id;
	publish.destination = (ProtobufCBinaryData){ strlen(destination), (uint8_t *)destination };
	call.call_case = CITADEL__CALL__CALL_PUBLISH;
	call.publish = &publish;
	request.fd = (uint32_t)copy;
	request.target_fd = (uint32_t)target;
	request.head = true;
	result = send_request(-1, request, &call, CITADEL__RESULT__RESULT_PUBLISHED, arena).result;
	if (!result)
		complain_reason();
	else if (lseek(target, 0, SEEK_SET) < 0 || read_all(target, MAX_FROZEN_SIZE, bytes) < 0)
		complain("cannot read the copy: %m");
	else
		return result->published->receipt;
	return (ProtobufCBinaryData){ 0 };
}

static int write_folder(const struct new_folder *draft, const struct contents *contents,
			ProtobufCBinaryData envelope)
{
	AUTO_FAILURE struct failure failure = { 0 };
	AUTO_CLOSE int fd = -1;

	if (!write_files(contents, draft->fd, draft->destination, &failure))
		return complain("%s", failure.text);
	fd = openat(draft->fd, RECEIPT_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0 || save_receipt(fd, &envelope, 1, contents) < 0)
		return complain("cannot write the receipt: %m");
	return new_folder_finish(draft);
}

static void report(const Citadel__Submission *submission, const char *destination,
		   const struct contents *contents, bool json)
{
	AUTO_FREE char *receipt = join_path(destination, RECEIPT_NAME);

	if (json)
		print_json(json_pack("[{so so so so}]", "submission",
				     json_of_hex(submission->id.data, submission->id.len),
				     "destination", json_of_text(destination), "receipt",
				     json_of_text(receipt), "files", json_of_published(contents)));
	else
		print_published(destination, contents);
}

static int publish_as(const Citadel__Submission *submission, const char *destination, bool json,
		      struct arena *arena)
{
	AUTO_CLOSE int copy = copy_open(submission);
	AUTO_NEW_FOLDER struct new_folder draft = { .fd = -1 };
	AUTO_BUFFER struct buffer bytes = { 0 };
	ProtobufCBinaryData envelope;
	struct contents contents;
	struct problem problem;

	if (copy < 0 || new_folder_start(&draft, destination) < 0)
		return -1;
	envelope = fetch(submission, copy, destination, &bytes, arena);
	if (!envelope.len)
		return -1;
	if (!contents_parse(bytes_of(&bytes), arena, &contents, &problem))
		return complain("the frozen copy is malformed: %s", problem.cause);
	if (write_folder(&draft, &contents, envelope) < 0)
		return -1;
	if (submission_step(submission, STEP(FINISH), -1, arena))
		copy_remove(submission);
	else
		complain(
			"warning: the files are published, but the submission is not marked so: %s",
			citadel_reason());
	report(submission, destination, &contents, json);
	return 0;
}

int publish_submission(const uint8_t id[SUBMISSION_ID_SIZE], const char *destination, bool json)
{
	SCOPED_ARENA arena = { .budget = CONTENTS_BUDGET + ANSWER_BUDGET };
	const Citadel__Submission *submission = submission_find(id, &arena);
	AUTO_FREE char *name = hex_text(id, SUBMISSION_ID_SIZE);
	AUTO_FREE char *inside = join_path(destination, name);
	struct stat file;

	if (!submission)
		return complain_reason();
	if (stat(destination, &file) == 0 && S_ISDIR(file.st_mode))
		destination = inside;
	return publish_as(submission, destination, json, &arena);
}
