// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/why.h"

#include <string.h>

#include "monitor/requests/peers.h"

#define MAX_REFUSALS 8
#define PADDED_SIZE 24576
/* Padding takes at least a byte. */
#define MAX_PACKED (PADDED_SIZE - 1)

static bool fits(const Citadel__Explanations *list)
{
	return citadel__explanations__get_packed_size(list) <= MAX_PACKED;
}

/* Cuts down the only explanation in @list, the least useful parts first. */
static void abridge(const Citadel__Explanations *list, struct arena *arena)
{
	Citadel__Explanation *explanation = list->explanations[0];
	const char *reason = explanation->reason;

	explanation->reason =
		arena_printf(arena, "%s%sthere is more than this explanation has room for", reason,
			     *reason ? "; " : "");
	explanation->n_because = 0;
	while (!fits(list) && explanation->n_obstacles)
		explanation->n_obstacles--;
	if (!fits(list))
		explanation->destination = explanation->program = "";
}

static bool have_one_label(const Citadel__Refusals *refusals)
{
	ProtobufCBinaryData first = { 0 };

	for (size_t i = 0; i < refusals->n_refusals; i++) {
		const Citadel__Question *question = refusals->refusals[i]->question;
		ProtobufCBinaryData label;

		if (!question || !question->subject)
			return false;
		label = question->subject->label;
		first = i ? first : label;
		if (label.len != first.len ||
		    (label.len && memcmp(label.data, first.data, label.len) != 0))
			return false;
	}
	return true;
}

/* The latest refusal, and as many earlier ones as there is room for. */
static Citadel__Explanations *explain(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Refusals *refusals = exchange->relay->refusals;
	struct arena *arena = &exchange->arena;
	Citadel__Explanations *list = arena_message(arena, &citadel__explanations__descriptor);
	Citadel__Explanation **items = arena_alloc(arena, MAX_REFUSALS * sizeof(void *));

	if (!arena_succeeded(arena, &exchange->problem))
		return NULL;
	list->explanations = items;
	for (size_t i = 0; i < refusals->n_refusals; i++) {
		items[i] = policy_explain(monitor->policy, refusals->refusals[i], exchange->now,
					  arena, &exchange->problem);
		if (!items[i])
			return NULL;
		explain_missing_link(monitor, refusals->refusals[i], items[i], arena);
		list->n_explanations++;
		if (fits(list))
			continue;
		if (i == 0)
			abridge(list, arena);
		else
			list->n_explanations--;
		break;
	}
	return list;
}

/* Always the same size, so that only the owner learns anything of what the process chose. */
static bool seal(struct monitor *monitor, struct exchange *exchange,
		 const Citadel__Explanations *list, ProtobufCBinaryData *sealed)
{
	uint8_t *padded = arena_alloc(&exchange->arena, PADDED_SIZE);
	struct state state = state_read(&monitor->sql);
	uint8_t key[crypto_box_PUBLICKEYBYTES];
	size_t size;

	sealed->len = PADDED_SIZE + crypto_box_SEALBYTES;
	sealed->data = arena_alloc(&exchange->arena, sealed->len);
	if (!arena_succeeded(&exchange->arena, &exchange->problem))
		return false;
	if (!fits(list) || crypto_sign_ed25519_pk_to_curve25519(key, state.owner_key) != 0 ||
	    sodium_pad(&size, padded, citadel__explanations__pack(list, padded), PADDED_SIZE,
		       PADDED_SIZE) != 0 ||
	    crypto_box_seal(sealed->data, padded, size, key) != 0)
		return FAIL(&exchange->problem, FAILED, "cannot seal the explanation to the owner");
	return true;
}

bool handle_why(struct monitor *monitor, struct exchange *exchange)
{
	Citadel__Why *why = arena_message(&exchange->arena, &citadel__why__descriptor);
	const Citadel__Relay *relay = exchange->relay;
	struct problem *problem = &exchange->problem;
	size_t count = relay->refusals ? relay->refusals->n_refusals : 0;
	const Citadel__Explanations *list;
	ProtobufCBinaryData label;

	if (!count && !relay->object.len)
		return FAIL(problem, NOT_FOUND, "there is no refusal to explain");
	if (count > MAX_REFUSALS || (count && !have_one_label(relay->refusals)))
		return FAIL(problem, INVALID, "the kernel's list of refusals is malformed");
	if (!arena_succeeded(&exchange->arena, problem))
		return false;
	exchange->result.result_case = CITADEL__RESULT__RESULT_WHY;
	exchange->result.why = why;
	label = count ? relay->refusals->refusals[0]->question->subject->label : relay->object;
	why->label = policy_describe(monitor->policy, label, &exchange->arena, problem);
	if (!why->label || !count)
		return why->label;
	if (policy_may_flow(monitor->policy, label, relay->caller->label)) {
		why->plain = explain(monitor, exchange);
		return why->plain;
	}
	if (!relay->admin)
		return true;
	list = explain(monitor, exchange);
	return list && seal(monitor, exchange, list, &why->sealed);
}
