/* SPDX-License-Identifier: Apache-2.0 */
/* Work for the TPM. Each job runs on a thread of its own, so that no decision waits for it. */
#ifndef CITADEL_MONITOR_TPM_JOB_H
#define CITADEL_MONITOR_TPM_JOB_H

#include "monitor/host/task.h"
#include "monitor/tpm/index.h"

enum job_kind {
	JOB_NONE,
	/* Fails only if @index is superseded, and then gives it the other's name. */
	JOB_LOOK,
	/* Takes @step on @index. */
	JOB_ADVANCE,
	/* Makes @fresh, unless @may_keep is set and @step can be taken on @index. */
	JOB_BIND,
	JOB_REMOVE,
};

struct job {
	enum job_kind kind;
	const char *device;
	struct index index;
	struct step step;
	struct index fresh;
	uint8_t session_key[TPM_HASH_SIZE];
	bool may_keep;

	/* The outcome. */
	bool ok;
	bool kept;
	bool superseded;
	unsigned int writes;
	struct problem problem;

	struct task task;
};

/* Starts a copy of @job, which belongs to its thread until its @task is done. */
struct job *job_start(const struct job *job, void (*wake)(void));

/* A job that is not done is left to itself. */
void job_end(struct job *job);

#endif
