// SPDX-License-Identifier: Apache-2.0
#include "monitor/host/diagnostics.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void say(const char *format, ...)
{
	char line[1024];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	(void)fprintf(stderr, "citadel-monitor: %s\n", line);
}

void exit_failing(void)
{
	exit(EXIT_FAILURE);
}
