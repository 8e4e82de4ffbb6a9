// SPDX-License-Identifier: Apache-2.0
#include "cli/util/arguments.h"

#include <stdarg.h>
#include <stdio.h>

#include "cli/util/text.h"

int wrong_usage(const char *command, const char *pattern, ...)
{
	char problem[1024];
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(problem, sizeof(problem), pattern, arguments);
	va_end(arguments);
	complain("%s", problem);
	say_to(stderr, "Try 'citadel %s%s--help'.", command, *command ? " " : "");
	return EXIT_USAGE;
}
