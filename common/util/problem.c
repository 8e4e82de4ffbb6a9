// SPDX-License-Identifier: Apache-2.0
#include "common/util/problem.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/util/text.h"

void problem_set(struct problem *problem, Citadel__Code code, const char *format, ...)
{
	/* Built apart, because the old cause may be one of the arguments. */
	struct problem fresh = { .code = code };
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(fresh.cause, sizeof(fresh.cause), format, arguments);
	va_end(arguments);
	text_make_printable(fresh.cause);
	*problem = fresh;
}
