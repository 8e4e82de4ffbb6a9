// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/quotes.h"

#include <stdlib.h>
#include <string.h>

#include "monitor/host/clock.h"

#define REPLY_BUDGET ((size_t)1 << 20)

void quotes_add(struct quotes *quotes, struct link *link, const struct exchange *exchange,
		uint64_t patience_ms)
{
	const Citadel__Evidence *evidence = exchange->result.evidence;
	struct unquoted waiting = { .id = exchange->relay->id,
				    .deadline_ms = clock_steady_ms() + patience_ms };
	struct problem problem;

	if (quotes->count < MAX_UNQUOTED)
		waiting.packed.data = malloc(citadel__evidence__get_packed_size(evidence));
	if (!waiting.packed.data) {
		problem_set(&problem, CITADEL__CODE__CODE_LIMIT,
			    "too many requests are waiting for a quote; " ATTEST_ADVICE);
		link_send_problem(link, waiting.id, &problem);
		return;
	}
	waiting.packed.len = citadel__evidence__pack(evidence, waiting.packed.data);
	report_data(evidence, exchange->call->attest->nonce.data, waiting.report_data);
	quotes->waiting[quotes->count++] = waiting;
}

static bool send_evidence(struct link *link, const struct unquoted *waiting,
			  ProtobufCBinaryData quote, struct arena *arena, struct problem *problem)
{
	Citadel__RelayReply reply = CITADEL__RELAY_REPLY__INIT;
	Citadel__Result result = CITADEL__RESULT__INIT;

	result.result_case = CITADEL__RESULT__RESULT_EVIDENCE;
	result.evidence = arena_unpack(arena, &citadel__evidence__descriptor, waiting->packed);
	if (!result.evidence)
		return FAIL(problem, FAILED, "out of memory");
	result.evidence->quote = quote;
	reply.id = waiting->id;
	reply.body.data = arena_alloc(arena, citadel__result__get_packed_size(&result));
	if (!arena_succeeded(arena, problem))
		return false;
	reply.body.len = citadel__result__pack(&result, reply.body.data);
	LINK_SEND(link, REPLY, .reply = &reply);
	return true;
}

/* Says whether it has had its reply. */
static bool settle(struct link *link, const struct unquoted *waiting)
{
	SCOPED_ARENA arena = { .budget = REPLY_BUDGET };
	ProtobufCBinaryData quote;
	struct problem problem;
	enum quote_outcome outcome = attest_poll(waiting->report_data, waiting->deadline_ms,
						 link_wake, &quote, &arena, &problem);

	if (outcome == QUOTE_PENDING)
		return false;
	if (outcome == QUOTE_FAILED || !send_evidence(link, waiting, quote, &arena, &problem))
		link_send_problem(link, waiting->id, &problem);
	return true;
}

static void drop_first(struct quotes *quotes)
{
	free(quotes->waiting[0].packed.data);
	memmove(quotes->waiting, quotes->waiting + 1, --quotes->count * sizeof(*quotes->waiting));
}

void quotes_send(struct quotes *quotes, struct link *link)
{
	while (quotes->count && settle(link, quotes->waiting))
		drop_first(quotes);
}

void quotes_clear(struct quotes *quotes)
{
	while (quotes->count)
		drop_first(quotes);
	attest_tidy();
}
