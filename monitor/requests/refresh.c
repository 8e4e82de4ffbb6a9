// SPDX-License-Identifier: Apache-2.0
/*
 * The kernel sends the call again with each step, and the call names the policy. So nothing is kept
 * between the steps, and any number of refreshes can run at once.
 */
#include "monitor/requests/refresh.h"
#include "monitor/core/commit.h"
#include "monitor/core/epoch.h"
#include "monitor/core/identity.h"
#include "monitor/requests/apply.h"

static bool put_in_force(struct monitor *monitor, const Citadel__Surveyed *file,
			 struct exchange *exchange)
{
	bool committed;

	if (!state_load_policy(&monitor->sql, monitor->policy, &exchange->problem))
		return false;
	committed = monitor_commit_act(monitor, LOG_KIND(REFRESH), &exchange->problem,
				       "the %s %.400s is now another file (by pid %u)", file->kind,
				       file->path, exchange->relay->pid);
	policy_end_load(monitor->policy, committed);
	if (committed)
		monitor_send_epoch(monitor, exchange->now);
	return committed;
}

static bool take_resolved(struct monitor *monitor, struct exchange *exchange,
			  const Citadel__Instruction *named)
{
	Citadel__Surveyed *file = exchange->result.surveyed;
	Citadel__Instruction *next;
	struct identity identity;
	struct problem problem;

	if (!exchange->relay->resolved)
		return FAIL(&exchange->problem, INVALID, "the kernel's report is missing");
	if (!identity_read(named->file_kind, file->path, exchange->relay->resolved, &identity,
			   &problem)) {
		file->problem = arena_text(&exchange->arena, problem.cause);
		return true;
	}
	file->refreshed = identity_refresh(&monitor->sql, named->index, &identity);
	/* In the same commit, so that the next refresh goes on if this one is cut short. */
	if (file->refreshed && named->file_kind == CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PATH)
		state_set_unfinished(&monitor->sql, named->index, true);
	if (file->refreshed && !put_in_force(monitor, file, exchange))
		return false;
	if (state_is_unfinished(&monitor->sql, named->index)) {
		next = state_file_from(&monitor->sql, named->index, true, &exchange->arena);
		if (next)
			next->last = true;
		exchange->reply.instruction = next;
	}
	return true;
}

bool handle_refresh(struct monitor *monitor, struct exchange *exchange)
{
	Citadel__Surveyed *file = arena_message(&exchange->arena, &citadel__surveyed__descriptor);
	const Citadel__RefreshCall *call = exchange->call->refresh;
	Citadel__Instruction *named =
		state_file_from(&monitor->sql, call->from, false, &exchange->arena);
	const Citadel__Relay *relay = exchange->relay;
	struct problem *problem = &exchange->problem;

	/* Not a refusal for the log, since hooks ask at every boot and upgrade. */
	if (!policy_settings(monitor->policy)->refresh)
		return FAIL(problem, NOT_FOUND, "the policy does not have the setting refresh on");
	if (call->serial != state_read(&monitor->sql).serial)
		return FAIL(problem, INVALID, "another policy has come into force meanwhile");
	if (!named || !arena_succeeded(&exchange->arena, problem))
		return true;
	if (relay->step != CITADEL__STEP__STEP_FIRST && relay->index != named->index)
		return FAIL(problem, INVALID,
			    "the kernel reported on an errand that it was not given");
	file->path = (char *)named->path.data;
	file->kind = (char *)identity_kind_name(named->file_kind);
	file->next = named->index + 1;
	exchange->result.result_case = CITADEL__RESULT__RESULT_SURVEYED;
	exchange->result.surveyed = file;

	switch (relay->step) {
	case CITADEL__STEP__STEP_FIRST:
		named->kind = CITADEL__INSTRUCTION_KIND__INSTRUCTION_KIND_RESOLVE;
		named->refresh = true;
		exchange->reply.instruction = named;
		return true;
	case CITADEL__STEP__STEP_RESOLVED:
		return take_resolved(monitor, exchange, named);
	case CITADEL__STEP__STEP_TRANSITION:
		return apply_transition(monitor, exchange, true);
	default:
		state_set_unfinished(&monitor->sql, named->index, relay->incomplete);
		file->refreshed = true;
		return true;
	}
}
