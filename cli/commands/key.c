// SPDX-License-Identifier: Apache-2.0
/* citadel key. It needs libcrypto, so it is linked apart as archive.c describes: see cli/signing/.
 */
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/run/run.h"
#include "cli/util/text.h"

#define KEY_HELPER "../libexec/citadel-ifc/citadel-key"

int command_key(const struct arguments *arguments)
{
	AUTO_FREE char *helper = helper_path(KEY_HELPER);

	execv(helper, arguments->words);
	return exit_status(complain("cannot run %s: %m", helper));
}
