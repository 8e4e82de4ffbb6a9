// SPDX-License-Identifier: Apache-2.0
/* citadel unit. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/run/run.h"
#include "cli/unit/unit.h"
#include "cli/util/file.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

#define UNITS "/etc/systemd/system"
#define SUFFIX ".service"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:-_.\\@"

static int write_drop_in(const struct arguments *arguments, const char *unit, const char *path)
{
	__attribute__((cleanup(service_free))) struct service service = { 0 };
	AUTO_FREE char *folder = format(UNITS "/%s.d", unit), *text = NULL;
	AUTO_LIST struct list lines = { 0 };

	if (service_read(unit, &service) < 0 || drop_in_make(&service, arguments, &lines) < 0)
		return -1;
	if (arguments->print) {
		for (size_t i = 0; i + 1 < lines.count; i++)
			say("%s", lines.items[i]);
		return 0;
	}
	text = join(lines.items, "\n");
	if ((mkdir(folder, 0755) < 0 && errno != EEXIST) ||
	    save_file(path, text, strlen(text), SAVE_REPLACE) < 0)
		return complain("cannot write %s: %m", path);
	return 0;
}

int command_unit(const struct arguments *arguments)
{
	const char *name = arguments->operands[0], *dot = strrchr(name, '.');
	AUTO_FREE char *unit = format("%s%s", name, dot && strcmp(dot, SUFFIX) == 0 ? "" : SUFFIX);
	AUTO_FREE char *path = format(UNITS "/%s.d/" DROP_IN, unit);

	if (!*name || name[strspn(name, NAME_CHARACTERS)])
		return wrong_usage(arguments->command, "'%s' is not the name of a service", name);
	if (!arguments->undo && !arguments->secrecy.count && !arguments->integrity.count)
		return wrong_usage(arguments->command,
				   "unit needs --secrecy, --integrity or --remove");
	if (ports_read(arguments, &(struct ports){ 0 }) < 0)
		return EXIT_FAILURE;
	if (arguments->undo && unlink(path) < 0)
		return exit_status(complain("cannot remove %s: %m", path));
	if (!arguments->undo && write_drop_in(arguments, unit, path) < 0)
		return EXIT_FAILURE;
	if (arguments->print)
		return EXIT_SUCCESS;
	if (systemctl((const char *[]){ "daemon-reload", NULL }, NULL) < 0)
		return EXIT_FAILURE;
	say("%s %s. It counts once you restart %s.", arguments->undo ? "Removed" : "Wrote", path,
	    unit);
	return EXIT_SUCCESS;
}
