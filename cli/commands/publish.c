// SPDX-License-Identifier: Apache-2.0
/* citadel publish. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/commands/commands.h"
#include "cli/files/reach.h"
#include "cli/keys/keys.h"
#include "cli/util/arguments.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

struct publication {
	const char *destination;
	/* NULL unless --sha256 was given. */
	const unsigned char *expected;
	bool json;
	/* The command was started with no secrecy tag. */
	bool was_unlabelled;
};

static bool has_secrecy(void)
{
	AUTO_RESULT struct citadel_label *own = NULL;

	return citadel_label_self(&own) == 0 && own->secrecy[0];
}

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
	const char *slash = strrchr(source, '/');
	struct stat file;

	if (stat(given, &file) < 0 || !S_ISDIR(file.st_mode))
		return format("%s", given);
	return format("%s%s%s", given, given[strlen(given) - 1] == '/' ? "" : "/",
		      slash ? slash + 1 : source);
}

static int publish(const void *context, const char *path, int fd, json_t **json)
{
	const struct publication *publication = context;
	unsigned char sha256[CITADEL_KEY_SIZE];
	AUTO_FREE char *hex = NULL;

	if (publication->was_unlabelled && drop_secrecy(path) < 0)
		return -1;
	if (citadel_publish(fd, AT_FDCWD, publication->destination, publication->expected, sha256) <
	    0)
		return complain("%s: %s", path, citadel_reason());
	hex = key_text(sha256);
	if (publication->json)
		*json = json_pack("{so ss}", "destination", json_of_text(publication->destination),
				  "sha256", hex);
	else
		say("%s  %s", hex, publication->destination);
	return 0;
}

int command_publish(const struct arguments *arguments)
{
	char **operands = arguments->operands;
	char *source[] = { operands[0], NULL };
	struct arguments one = *arguments;
	unsigned char expected[CITADEL_KEY_SIZE];
	AUTO_FREE char *destination = NULL;

	if (!operands[1] || operands[2])
		return wrong_usage(arguments->command, "publish takes one FILE and one DEST");
	if (!key_from_option(arguments, "sha256", arguments->sha256, expected))
		return EXIT_USAGE;
	destination = destination_for(operands[0], operands[1]);
	one.operands = source;
	return reach_each(&one, true, publish,
			  &(struct publication){ destination, arguments->sha256 ? expected : NULL,
						 arguments->json, !has_secrecy() });
}
