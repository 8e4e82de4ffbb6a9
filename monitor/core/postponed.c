// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/postponed.h"

#include <stdlib.h>

#include "monitor/host/clock.h"

#define REPLY_BUDGET ((size_t)1 << 20)

static void send_failure(struct link *link, const struct postponed_reply *waiting, const char *why)
{
	struct problem problem;

	problem_set(
		&problem, CITADEL__CODE__CODE_FAILED, "%s: %.500s",
		waiting->token
			? "the token is used up, but does not count, since the TPM has not recorded that"
			: "the change is made, but an older store could undo it until the TPM has recorded it",
		why);
	link_send_problem(link, waiting->id, &problem);
}

static void send_kept(struct link *link, const struct postponed_reply *waiting)
{
	SCOPED_ARENA arena = { .budget = REPLY_BUDGET };
	Citadel__RelayReply *reply =
		arena_unpack(&arena, &citadel__relay_reply__descriptor, waiting->packed);

	if (reply)
		LINK_SEND(link, REPLY, .reply = reply);
	else
		send_failure(link, waiting, "out of memory");
}

void postponed_add(struct postponed *postponed, struct link *link, const Citadel__RelayReply *reply,
		   uint64_t change, uint64_t patience_ms)
{
	struct postponed_reply waiting = {
		.id = reply->id,
		.change = change,
		.deadline_ms = clock_steady_ms() + patience_ms,
		.token = reply->token,
	};

	if (postponed->count < MAX_POSTPONED)
		waiting.packed.data = malloc(citadel__relay_reply__get_packed_size(reply));
	if (!waiting.packed.data) {
		send_failure(link, &waiting, "too many requests are waiting for it");
		return;
	}
	waiting.packed.len = citadel__relay_reply__pack(reply, waiting.packed.data);
	postponed->replies[postponed->count++] = waiting;
}

void postponed_send(struct postponed *postponed, struct link *link, const struct binding *binding)
{
	size_t kept = 0;

	for (size_t i = 0; i < postponed->count; i++) {
		const struct postponed_reply *waiting = &postponed->replies[i];

		if (!binding->bound || binding->recorded >= waiting->change) {
			send_kept(link, waiting);
		} else if (binding->failing) {
			send_failure(link, waiting, binding->problem.cause);
		} else if (clock_steady_ms() >= waiting->deadline_ms) {
			send_failure(link, waiting, "the TPM has not answered");
		} else {
			postponed->replies[kept++] = *waiting;
			continue;
		}
		free(waiting->packed.data);
	}
	postponed->count = kept;
}

void postponed_clear(struct postponed *postponed)
{
	while (postponed->count)
		free(postponed->replies[--postponed->count].packed.data);
}
