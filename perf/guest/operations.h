/* SPDX-License-Identifier: Apache-2.0 */
/* The system calls that are measured. */
#ifndef PERF_GUEST_OPERATIONS_H
#define PERF_GUEST_OPERATIONS_H

#include "perf/guest/bench.h"

/* What must be new about the process for the kernel to have no reservation. */
enum novelty {
	/* The operation compares no two labels that differ. */
	CANNOT_MISS,
	/* The flow rule allows it, and so one reservation serves everyone with the label. */
	NEW_LABEL,
	/* A release allows it, and that depends on who the process is. */
	NEW_GROUP,
};

/* Any function but sample() may be NULL. */
struct operation {
	const char *name;
	enum novelty novelty;
	/* How many times sample() starts and stops the clock, if not once. */
	unsigned int timings;
	/* Starts with the empty label. The rest run with HIGH, or with a numbered label. */
	void (*set_up)(void);
	void (*before)(void);
	uint64_t (*sample)(void);
	void (*after)(void);
	void (*tear_down)(void);
};

const struct operation *find_operation(const char *name);

#endif
