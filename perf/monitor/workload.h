/* SPDX-License-Identifier: Apache-2.0 */
/* A policy of any size, and questions spread over all of it, each with the answer that is due. */
#ifndef CITADEL_PERF_MONITOR_WORKLOAD_H
#define CITADEL_PERF_MONITOR_WORKLOAD_H

#include "monitor/core/monitor.h"

#define WORKLOAD_MIN_ROWS 40

/* Its question points into it, so it cannot be copied. */
struct trial {
	Citadel__Question question;
	Citadel__Subject subject;
	Citadel__Destination destination;
	uint64_t named_file;
	uint8_t address[16];
	uint32_t groups[3];

	Citadel__Verdict verdict;
	ProtobufCBinaryData label;
	/* It is a release or an endorsement. */
	bool logged;
};

/* Puts a policy of @rows rows, and the labels that the questions use, in the site's open store. */
void workload_install(struct monitor *monitor, uint32_t rows);

/* The same @number gives the same trial. */
void workload_draw(uint32_t number, struct trial *trial);

/* Ends the process unless this is the answer that is due. */
void workload_check(const struct trial *trial, Citadel__Verdict verdict, ProtobufCBinaryData label);

#endif
