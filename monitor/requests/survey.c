// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/survey.h"

#include "monitor/core/identity.h"

bool handle_survey(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;
	struct arena *arena = &exchange->arena;
	Citadel__Surveyed *surveyed = arena_message(arena, &citadel__surveyed__descriptor);
	const Citadel__SurveyCall *call = exchange->call->survey;
	bool interrupted = false;
	Citadel__Instruction *instruction =
		call->unfinished
			? state_unfinished_from(&monitor->sql, call->from, &interrupted, arena)
			: state_file_from(&monitor->sql, call->from, false, arena);

	if (!arena_succeeded(arena, &exchange->problem))
		return false;
	if (!instruction)
		return true;
	surveyed->path = (char *)instruction->path.data;
	surveyed->kind = (char *)identity_kind_name(instruction->file_kind);
	surveyed->next = instruction->index + 1;
	surveyed->interrupted = interrupted;
	exchange->result.result_case = CITADEL__RESULT__RESULT_SURVEYED;
	exchange->result.surveyed = surveyed;
	if (call->unfinished)
		return true;
	exchange->reply.instruction = instruction;
	exchange->reply.descend = true;
	exchange->reply.granted =
		!relay->damaged && policy_fits_path(monitor->policy, surveyed->path, relay->object);
	return true;
}
