/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The one error convention: a function that can fail returns false or NULL and
 * fills in the problem that it was given. On success it leaves the problem alone.
 */
#ifndef CITADEL_COMMON_UTIL_PROBLEM_H
#define CITADEL_COMMON_UTIL_PROBLEM_H

#include <stdbool.h>
#include <stdint.h>

#include "calls.pb-c.h"
#include "common/util/macros.h"

struct problem {
	Citadel__Code code;
	/* The line of the policy's source that is at fault, or 0. */
	uint32_t line;
	/* One line of UTF-8 with no control characters, whatever it quotes. */
	char cause[768];
};

/* Fills in @problem, with no line. */
void problem_set(struct problem *problem, Citadel__Code code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* For `return FAIL(problem, INVALID, "format", ...)`. */
#define FAIL(problem, code, ...) \
	(problem_set(problem, CITADEL__CODE__CODE_##code, __VA_ARGS__), false)

#endif
