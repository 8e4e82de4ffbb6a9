// SPDX-License-Identifier: Apache-2.0
/* citadel publish. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/files/reach.h"
#include "cli/keys/keys.h"
#include "cli/review/approved.h"
#include "cli/review/published.h"
#include "cli/review/submissions.h"
#include "cli/review/tree.h"
#include "cli/review/walk.h"
#include "cli/util/arguments.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "client-lib/tools.h"

struct publication {
	const char *destination;
	/* NULL unless --sha256 was given. */
	const unsigned char *expected;
	/* The file that --receipt names, or -1. */
	int receipt;
	bool json;
	/* The command was started with no secrecy tag. */
	bool was_unlabelled;
};

/* A tag that was taken on to reach the file would be refused at the destination, which is not why.
 */
static int drop_secrecy(const char *path)
{
	AUTO_RESULT struct citadel_label *own = NULL;
	struct citadel_change change = { .size = sizeof(change) };

	if (citadel_label_self(&own) < 0)
		return complain_reason();
	change.remove = own->secrecy;
	if (own->secrecy[0] && citadel_change_self(&change, 0, NULL) < 0)
		return complain("%s: %s", path, citadel_reason());
	return 0;
}

/* As with cp, a directory gets a file of the same name. */
static char *destination_for(const char *source, const char *given)
{
	AUTO_FREE char *name = last_name(source);
	struct stat file;

	if (stat(given, &file) < 0 || !S_ISDIR(file.st_mode))
		return format("%s", given);
	return join_path(given, name);
}

static int publish_file(const struct publication *publication, const char *path, int fd,
			json_t **json)
{
	struct citadel_copy copy = { AT_FDCWD, publication->destination, publication->destination };
	AUTO_RESULT struct citadel_bytes *receipt = NULL;
	unsigned char sha256[CITADEL_KEY_SIZE];
	AUTO_FREE char *hex = NULL;

	if (citadel_publish_as(fd, &copy, publication->expected, sha256,
			       publication->receipt < 0 ? NULL : &receipt) < 0)
		return complain("%s: %s", path, citadel_reason());
	if (receipt &&
	    save_receipt(publication->receipt,
			 &(ProtobufCBinaryData){ receipt->size, (uint8_t *)receipt->data }, 1,
			 NULL) < 0) {
		complain("cannot write the receipt: %m");
		unlink(publication->destination);
		return -1;
	}
	hex = key_text(sha256);
	if (publication->json)
		*json = json_pack("{so ss}", "destination", json_of_text(publication->destination),
				  "sha256", hex);
	else
		say("%s  %s", hex, publication->destination);
	return 0;
}

static int publish(const void *context, const char *path, int fd, json_t **json)
{
	const struct publication *publication = context;
	struct stat file;

	if (publication->was_unlabelled && drop_secrecy(path) < 0)
		return -1;
	if (fstat(fd, &file) < 0 || !S_ISDIR(file.st_mode))
		return publish_file(publication, path, fd, json);
	if (publication->expected)
		return complain("%s is a folder, and --sha256 is for one file", path);
	return publish_tree(
		&(struct tree){ fd, path, publication->destination, publication->receipt },
		publication->json ? json : NULL);
}

static int command_publish_submission(const struct arguments *arguments)
{
	uint8_t id[SUBMISSION_ID_SIZE];

	if (arguments->operands[1])
		return wrong_usage(arguments->command,
				   "with --submission, publish takes only DEST");
	if (!id_from_text(arguments, arguments->submission, id))
		return EXIT_USAGE;
	return exit_status(publish_submission(id, arguments->operands[0], arguments->json));
}

int command_publish(const struct arguments *arguments)
{
	char **operands = arguments->operands;
	char *source[] = { operands[0], NULL };
	struct arguments one = *arguments;
	unsigned char expected[CITADEL_KEY_SIZE];
	AUTO_FREE char *destination = NULL;
	AUTO_CLOSE int receipt = -1;
	int status;

	if (arguments->submission)
		return command_publish_submission(arguments);
	if (!operands[1] || operands[2])
		return wrong_usage(arguments->command, "publish takes one FILE and one DEST");
	if (!key_from_option(arguments, "sha256", arguments->sha256, expected))
		return EXIT_USAGE;
	/* First, so that nothing is published whose receipt has nowhere to go. */
	if (arguments->receipt) {
		receipt = open(arguments->receipt, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
		if (receipt < 0)
			return exit_status(complain("cannot make %s: %m", arguments->receipt));
	}
	destination = destination_for(operands[0], operands[1]);
	one.operands = source;
	status = reach_each(&one, true, publish,
			    &(struct publication){ destination, arguments->sha256 ? expected : NULL,
						   receipt, arguments->json, !has_secrecy() });
	if (receipt >= 0 && (lseek(receipt, 0, SEEK_END) == 0 || access(destination, F_OK) < 0))
		unlink(arguments->receipt);
	return status;
}
