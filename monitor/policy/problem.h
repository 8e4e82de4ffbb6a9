/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The policy module's one error convention: a function that can fail returns false or NULL and
 * fills in the problem that it was given. On success it leaves the problem alone.
 */
#ifndef CITADEL_POLICY_PROBLEM_H
#define CITADEL_POLICY_PROBLEM_H

#include <stdbool.h>
#include <stdint.h>

#include "calls.pb-c.h"

#define MUST_CHECK __attribute__((warn_unused_result))
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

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
