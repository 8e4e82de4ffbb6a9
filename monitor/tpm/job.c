// SPDX-License-Identifier: Apache-2.0
#include "monitor/tpm/job.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "monitor/host/diagnostics.h"

static bool work(struct job *job, struct problem *problem)
{
	SCOPED_TPM tpm = { 0 };

	if (!tpm_open(&tpm, job->device, problem))
		return job->kind == JOB_REMOVE && problem->code == CITADEL__CODE__CODE_NOT_FOUND;
	switch (job->kind) {
	case JOB_LOOK:
		return index_find_newer(&tpm, &job->index.name, &job->superseded, problem) &&
		       (!job->superseded ||
			FAIL(problem, REFUSED, "the store is from before it was bound to the TPM"));
	case JOB_ADVANCE:
		return index_advance(&tpm, &job->index, &job->step, &job->writes, problem);
	case JOB_BIND:
		job->kept = job->may_keep &&
			    index_advance(&tpm, &job->index, &job->step, &job->writes, problem);
		return job->kept || index_make(&tpm, &job->fresh, job->session_key, problem);
	default:
		return index_remove(&tpm, &job->index.name, problem);
	}
}

static void run(void *argument)
{
	struct job *job = argument;

	job->ok = work(job, &job->problem);
}

struct job *job_start(const struct job *job, void (*wake)(void))
{
	struct job *copy = malloc(sizeof(*copy));
	int error;

	if (!copy)
		DIE("out of memory");
	*copy = *job;
	copy->task = (struct task){ .work = run, .argument = copy, .wake = wake };
	error = task_start(&copy->task);
	if (error)
		copy->ok = FAIL(&copy->problem, FAILED, "cannot start a thread for the TPM: %s",
				strerror(error));
	return copy;
}

void job_end(struct job *job)
{
	if (!task_end(&job->task))
		return;
	sodium_memzero(job, sizeof(*job));
	free(job);
}
