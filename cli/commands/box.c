// SPDX-License-Identifier: Apache-2.0
/* citadel box. The work is done by box/, which is installed apart since it needs QEMU. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/run/run.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

#define BOX_HELPER "../libexec/citadel-ifc/citadel-box"

int command_box(const struct arguments *arguments)
{
	AUTO_FREE char *helper = helper_path(BOX_HELPER);
	AUTO_LIST struct list words = { 0 };
	const char *action = arguments->operands[0];
	int failure = action && !strcmp(action, "run") ? EXIT_CANNOT_START : EXIT_FAILURE;

	list_add(&words, helper);
	list_add_all(&words, (const char *const *)arguments->operands);
	if (access(helper, F_OK) < 0) {
		complain(
			"boxes are not installed: install the package citadel-box, or run 'make box'");
		return failure;
	}
	execv(helper, (char **)words.items);
	complain("cannot run %s: %s", helper,
		 errno == ENOENT ? "it needs /usr/bin/python3" : strerror(errno));
	return failure;
}
