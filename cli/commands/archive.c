// SPDX-License-Identifier: Apache-2.0
/*
 * citadel backup and citadel restore. libarchive brings a dozen more libraries, which every
 * `citadel run` would wait for. So these two are in a second build of this program, which has
 * cli/backup/ in place of this file.
 */
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/run/run.h"
#include "cli/util/text.h"

#define ARCHIVE_HELPER "../libexec/citadel-ifc/citadel-archive"

int command_backup(const struct arguments *arguments)
{
	AUTO_FREE char *helper = helper_path(ARCHIVE_HELPER);

	execv(helper, arguments->words);
	return exit_status(complain("cannot run %s: %m", helper));
}

int command_restore(const struct arguments *arguments)
{
	return command_backup(arguments);
}
