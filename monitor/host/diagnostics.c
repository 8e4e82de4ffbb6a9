// SPDX-License-Identifier: Apache-2.0
#include "monitor/host/diagnostics.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void say(const char *format, ...)
{
	char text[1024], line[sizeof(text) + 32];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	/* A line must take one write, and newer C libraries have fprintf() make several. */
	(void)snprintf(line, sizeof(line), "citadel-monitor: %s\n", text);
	(void)fputs(line, stderr);
}

void exit_failing(void)
{
	exit(EXIT_FAILURE);
}
