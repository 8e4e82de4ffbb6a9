// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/binding.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "monitor/core/link.h"
#include "monitor/host/clock.h"
#include "monitor/host/diagnostics.h"

#define START_PATIENCE_MS 5000
#define BRIEF_PATIENCE_MS 2000
#define STUCK_MS 5000
#define RETRY_MS 5000

/* Tokens may cause this many writes at once, and then one in each period. */
#define TOKEN_BURST 32
#define TOKEN_PERIOD ((uint64_t)15 * 60)

/* The row decides whether the store may be used, so a monitor that cannot read it cannot go on. */
static struct binding_row read_row(struct binding *binding)
{
	struct binding_row row = binding_row_read(binding->sql);
	struct problem problem;

	if (!sql_succeeded(binding->sql, &problem))
		DIE("%s", problem.cause);
	return row;
}

static void note_failure(struct binding *binding, const struct problem *problem)
{
	binding->failing = true;
	binding->problem = *problem;
	binding->retry_ms = clock_steady_ms() + RETRY_MS;
}

static bool is_flooded(const struct binding *binding, uint64_t now)
{
	return binding->paid_until > now + TOKEN_BURST / 2 * TOKEN_PERIOD;
}

/*
 * Commits a step that starts from @before and covers every change so far. Its data is random, so no
 * other copy of the store leads to the same value.
 *
 * In a flood it also stands for tokens that are yet to be used. Whenever the allowance is empty,
 * the last such step is less than a period old, and so covers any token that lasts a period.
 */
static bool commit_step(struct binding *binding, struct binding_row *row,
			const uint8_t before[TPM_HASH_SIZE])
{
	uint64_t now = clock_ms() / 1000;
	struct problem problem;

	memcpy(row->step.before, before, sizeof(row->step.before));
	randombytes_buf(row->step.data, sizeof(row->step.data));
	row->covered = row->changes;
	row->open_until = is_flooded(binding, now) ? now + 2 * TOKEN_PERIOD : 0;
	row->void_until = binding->void_until;
	binding_row_write(binding->sql, row);
	if (!sql_succeeded(binding->sql, &problem) ||
	    !store_commit_owners(binding->store, &problem)) {
		store_rollback(binding->store);
		note_failure(binding, &problem);
		return false;
	}
	binding->open_until = row->open_until;
	return true;
}

static void set_bound(struct binding *binding, bool bound)
{
	binding->bound = bound;
	journal_set_format(&binding->store->journal, bound ? BOX_FORMAT_BOUND : BOX_FORMAT);
}

/* An index that was made but never written binds nothing, so a power cut before this is harmless.
 */
static void adopt_index(struct binding *binding, const struct index *index)
{
	static const uint8_t unwritten[TPM_HASH_SIZE];
	struct binding_row row = read_row(binding);

	row.bound = true;
	row.index = *index;
	row.last_act = ++row.changes;
	memcpy(row.tpm, binding->target.tpm, sizeof(row.tpm));
	if (!commit_step(binding, &row, unwritten))
		return;
	binding->name = index->name;
	set_bound(binding, true);
}

static void take_outcome(struct binding *binding, const struct job *job)
{
	binding->failing = false;
	/* A host that has never bound its store must not depend on its TPM. */
	if (!job->ok && job->kind == JOB_LOOK && !job->superseded)
		say("cannot ask the TPM whether the store was ever bound: %s", job->problem.cause);
	else if (!job->ok)
		note_failure(binding, &job->problem);
	if (job->superseded) {
		binding->unconfirmed = true;
		binding->name = job->index.name;
	} else if (job->ok && (job->kind == JOB_ADVANCE || job->kept)) {
		binding->recorded = read_row(binding).covered;
	} else if (job->ok && job->kind == JOB_BIND) {
		adopt_index(binding, &job->fresh);
	}
}

/* Says whether the TPM has a step to take, which is then the row's. */
static bool prepare_step(struct binding *binding, struct binding_row *row)
{
	uint8_t now_at[TPM_HASH_SIZE];

	if (binding->recorded < row->covered)
		return true;
	if (binding->recorded == row->changes) {
		binding->unconfirmed = false;
		return false;
	}
	step_result(&row->step, now_at);
	return commit_step(binding, row, now_at);
}

static void start_job(struct binding *binding)
{
	struct job job = { .kind = binding->wanted, .device = binding->device };
	struct binding_row row = read_row(binding);

	binding->wanted = JOB_NONE;
	if (!job.kind && row.bound && prepare_step(binding, &row))
		job.kind = JOB_ADVANCE;
	binding->stirred = job.kind || (row.bound && binding->failing);
	if (!job.kind)
		return;
	job.index = row.index;
	job.index.name = job.fresh.name = binding->name;
	job.step = row.step;
	if (job.kind == JOB_BIND) {
		index_choose(&job.fresh);
		memcpy(job.session_key, binding->target.session_key, sizeof(job.session_key));
		job.may_keep = row.bound && !memcmp(row.tpm, binding->target.tpm, sizeof(row.tpm));
	}
	binding->job = job_start(&job, link_wake);
	binding->overtaken = false;
	binding->started_ms = clock_steady_ms();
}

void binding_poll(struct binding *binding)
{
	if (binding->job && binding->job->task.done) {
		binding->writes += binding->job->writes;
		if (!binding->overtaken)
			take_outcome(binding, binding->job);
		job_end(binding->job);
		binding->job = NULL;
	}
	if (!binding->job && binding->stirred &&
	    (binding->wanted || clock_steady_ms() >= binding->retry_ms))
		start_job(binding);
}

static void settle(struct binding *binding, uint64_t patience_ms)
{
	const struct timespec pause = { .tv_nsec = 2000000 };
	uint64_t deadline = clock_steady_ms() + patience_ms;

	for (binding_poll(binding); binding->job && clock_steady_ms() < deadline;
	     binding_poll(binding))
		nanosleep(&pause, NULL);
}

static void renew_challenge(struct binding *binding)
{
	randombytes_buf(binding->challenge, sizeof(binding->challenge));
}

void binding_open(struct binding *binding, bool required)
{
	struct binding_row row = read_row(binding);

	renew_challenge(binding);
	set_bound(binding, row.bound);
	binding->name = row.index.name;
	memcpy(binding->name.monitor, binding->monitor_key, sizeof(binding->name.monitor));
	/* Of a flood that was not closed, this copy may lack the end. */
	binding->void_until = row.open_until > row.void_until ? row.open_until : row.void_until;
	binding->unconfirmed = row.bound || (required && !row.exists);
	if (binding->unconfirmed && !row.bound) {
		binding->failing = true;
		problem_set(&binding->problem, CITADEL__CODE__CODE_REFUSED,
			    "the store was made by citadel init --needs-tpm, and is not bound yet");
		return;
	}
	if (!row.bound && access(binding->device, F_OK) == 0)
		binding->wanted = JOB_LOOK;
	binding->stirred = row.bound || binding->wanted;
	settle(binding, row.bound ? START_PATIENCE_MS : BRIEF_PATIENCE_MS);
}

void binding_close(struct binding *binding)
{
	/* One more step closes a flood, so that the next start need refuse no token. */
	binding->paid_until = 0;
	if (binding->bound && binding->open_until)
		binding_note_change(binding, false);
	settle(binding, BRIEF_PATIENCE_MS);
	if (binding->job)
		job_end(binding->job);
}

bool binding_is_busy(const struct binding *binding)
{
	return binding->wanted ||
	       (binding->job && (binding->job->kind != JOB_ADVANCE || !binding->failing));
}

bool binding_is_stuck(const struct binding *binding)
{
	return binding->job && clock_steady_ms() - binding->started_ms >= STUCK_MS;
}

const char *binding_trouble(const struct binding *binding)
{
	if (binding->failing)
		return binding->problem.cause;
	return binding->bound && binding_is_stuck(binding) ? "the TPM has not answered" : NULL;
}

uint64_t binding_note_change(struct binding *binding, bool owners)
{
	if (!binding->bound)
		return 0;
	binding->stirred = true;
	/* The owner is told how the TPM does now, and not how it did last. */
	if (owners && !binding->unconfirmed) {
		binding->failing = false;
		binding->retry_ms = 0;
	}
	return (uint64_t)sql_number(binding->sql,
				    "UPDATE binding SET changes = changes + 1,"
				    " last_act = iif(?, changes + 1, last_act) RETURNING changes",
				    SQL_VALUES(SQL_INT(owners)));
}

uint64_t binding_pending_act(struct binding *binding)
{
	uint64_t last_act = binding->bound ? read_row(binding).last_act : 0;

	return last_act > binding->recorded ? last_act : 0;
}

static bool pay_for_write(struct binding *binding, uint64_t now, struct problem *problem)
{
	uint64_t owed = binding->paid_until > now ? binding->paid_until - now : 0;
	const uint64_t most = TOKEN_BURST * TOKEN_PERIOD;

	/* The clock has been set back. */
	if (owed > most)
		owed = most;
	binding->paid_until = now + owed;
	if (owed + TOKEN_PERIOD > most)
		return FAIL(
			problem, LIMIT,
			"tokens have used up their allowance of writes to the TPM; try again in %" PRIu64
			" s, or with a token that lasts at most %" PRIu64 " minutes",
			owed + TOKEN_PERIOD - most, TOKEN_PERIOD / 60);
	binding->paid_until += TOKEN_PERIOD;
	return true;
}

bool binding_admit_token(struct binding *binding, uint64_t expires, uint64_t now, uint64_t *change,
			 struct problem *problem)
{
	const char *trouble = binding_trouble(binding);
	struct binding_row row;

	if (!binding->bound)
		return true;
	if (expires <= binding->void_until)
		return FAIL(
			problem, REFUSED,
			"the monitor was cut off while many tokens were being used, so it cannot tell whether this one was; sign one that lasts more than %" PRIu64
			" s",
			binding->void_until - now);
	row = read_row(binding);
	*change = row.covered;
	if (expires <= binding->open_until && binding->recorded == row.covered)
		return true;
	if (trouble)
		return FAIL(problem, FAILED, "no token can be used just now: %.600s", trouble);
	if (expires <= binding->open_until)
		return true;
	/* Changes that are waiting for a step all share it. */
	if (row.changes == row.covered && !pay_for_write(binding, now, problem))
		return false;
	*change = binding_note_change(binding, false);
	return true;
}

void binding_note_release(struct binding *binding)
{
	struct binding_row row = { .index.name = binding->name };

	/* With the numbers kept, @recorded stays below those of any later binding. */
	row.changes = row.covered = read_row(binding).changes;
	binding_row_write(binding->sql, &row);
}

void binding_obey(struct binding *binding, const struct binding_target *target)
{
	renew_challenge(binding);
	binding->wanted = target ? JOB_BIND : JOB_REMOVE;
	binding->overtaken = binding->stirred = true;
	binding->retry_ms = binding->void_until = 0;
	if (target) {
		binding->target = *target;
		return;
	}
	binding->unconfirmed = binding->failing = false;
	binding->open_until = 0;
	set_bound(binding, false);
}
