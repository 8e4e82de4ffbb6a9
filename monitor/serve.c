// SPDX-License-Identifier: Apache-2.0
/* The loop: read a batch, answer each record, write once, and then log the releases. */
#include "monitor/serve.h"

#include <string.h>

#include "monitor/core/checkpoint.h"
#include "monitor/core/commit.h"
#include "monitor/core/epoch.h"
#include "monitor/core/events.h"
#include "monitor/host/clock.h"
#include "monitor/host/detect.h"
#include "monitor/host/diagnostics.h"
#include "monitor/requests/dispatch.h"

/* How often the loop looks for the TPM's answer or a quote while it is fresh, and after that. */
#define BRISK_MS 10
#define IDLE_MS 500

/* What the loop keeps from one record to the next. */
struct round {
	/* Taken for each batch, and again only after a relay. */
	uint64_t now_ms;
	/* When the lease was last renewed. No question is judged as of an earlier time. */
	uint64_t renewed_ms;
	bool leased, ready;
	/* As the kernel's epoch has it. */
	bool unconfirmed;
	/* What was last said to be wrong with the TPM, or "". */
	struct problem reported;
	/* Exceptions that were allowed, and are not yet in the log. */
	size_t count;
	const Citadel__Question *unlogged[AUDIT_MAX_PROMISED];
};

static void log_exceptions(struct monitor *monitor, struct round *round)
{
	for (size_t i = 0; i < round->count; i++)
		monitor_log_exception(monitor, round->unlogged[i], round->now_ms / 1000);
	round->count = 0;
}

static bool is_exception(const Citadel__Question *question, const struct policy_answer *decided)
{
	return decided->verdict == CITADEL__VERDICT__VERDICT_ALLOW && !decided->report &&
	       question->operation != CITADEL__OPERATION__OPERATION_JOIN &&
	       !(decided->unconditional & 1U << question->operation);
}

static void send_answer(struct link *link, uint64_t id, struct policy_answer *decided)
{
	Citadel__Answer answer = CITADEL__ANSWER__INIT;

	answer.id = id;
	answer.verdict = decided->verdict;
	answer.unconditional = decided->unconditional;
	answer.label = (ProtobufCBinaryData){ decided->label.size, decided->label.bytes };
	answer.report = decided->report;
	answer.passing = decided->passing;
	LINK_SEND(link, ANSWER, .answer = &answer);
}

static void answer(struct monitor *monitor, const Citadel__Question *question, struct round *round)
{
	struct policy_answer decided =
		policy_decide(monitor->policy, question, round->now_ms / 1000);
	bool refused = decided.verdict == CITADEL__VERDICT__VERDICT_REFUSE;
	bool exception = is_exception(question, &decided), loggable;
	struct problem problem;

	monitor->decisions++;
	if (round->count == AUDIT_MAX_PROMISED)
		log_exceptions(monitor, round);
	loggable = !exception || monitor_can_log_exception(monitor, question);
	if (refused || (!loggable && !policy_settings(monitor->policy)->permissive) ||
	    !monitor_commit(monitor, &problem)) {
		store_rollback(&monitor->store);
		decided = (struct policy_answer){ .verdict = CITADEL__VERDICT__VERDICT_REFUSE,
						  .unconditional = decided.unconditional,
						  .passing = !refused };
	} else if (!loggable) {
		audit_drop(&monitor->audit, 1);
	} else if (exception) {
		round->unlogged[round->count++] = question;
	}
	send_answer(&monitor->link, question->id, &decided);
}

/* The kernel does not keep such a refusal. */
static void decline(struct link *link, const Citadel__Question *question)
{
	send_answer(link, question->id,
		    &(struct policy_answer){ .verdict = CITADEL__VERDICT__VERDICT_REFUSE,
					     .passing = true });
}

/* A record of a kind that is not known has no id to refuse. */
static void handle_record(struct monitor *monitor, const Citadel__KernelRecord *record,
			  struct round *round)
{
	if (record->record_case == CITADEL__KERNEL_RECORD__RECORD_QUESTION) {
		if (monitor->binding.unconfirmed)
			decline(&monitor->link, record->question);
		else
			answer(monitor, record->question, round);
		return;
	}
	/* So that the log is in order, and in the words of the policy that decided. */
	log_exceptions(monitor, round);
	if (record->record_case == CITADEL__KERNEL_RECORD__RECORD_RELAY) {
		monitor_relay(monitor, record->relay, round->now_ms / 1000);
		round->now_ms = clock_ms();
	} else if (record->record_case == CITADEL__KERNEL_RECORD__RECORD_RENEW) {
		monitor_renew_lease(monitor, record->renew, round->now_ms);
		/* How far the log has got can wait for a frame that goes anyway. */
		monitor_send_checkpoint(monitor);
		round->renewed_ms = round->now_ms;
		round->leased = true;
	} else if (record->record_case == CITADEL__KERNEL_RECORD__RECORD_EVENT) {
		monitor_log_event(monitor, record->event, round->now_ms / 1000);
	}
}

static bool is_to_sign(const Citadel__KernelRecord *record)
{
	return record->record_case == CITADEL__KERNEL_RECORD__RECORD_RELAY &&
	       record->relay->action == CITADEL__ACTION__ACTION_SIGN;
}

/* A signature takes as long as a hundred decisions, so those are sent first. */
static void handle_batch(struct monitor *monitor, const Citadel__ToMonitor *batch,
			 struct round *round)
{
	for (int signs = 0; signs < 2; signs++) {
		for (size_t i = 0; i < batch->n_records; i++)
			if (is_to_sign(batch->records[i]) == signs)
				handle_record(monitor, batch->records[i], round);
		link_flush(&monitor->link);
	}
}

/* Under Gramine, reading the clock can be a call to the host, whose word it is in any case. */
static uint64_t time_of(const Citadel__ToMonitor *batch, uint64_t earliest_ms)
{
	uint64_t seconds = 0;

	for (size_t i = 0; i < batch->n_records; i++) {
		if (batch->records[i]->record_case != CITADEL__KERNEL_RECORD__RECORD_QUESTION)
			return clock_ms();
		seconds = batch->records[i]->question->time;
	}
	if (!seconds || seconds > INT64_MAX / 1000)
		return clock_ms();
	return seconds * 1000 > earliest_ms ? seconds * 1000 : earliest_ms;
}

static void report_trouble(struct monitor *monitor, struct round *round)
{
	const char *trouble = binding_trouble(&monitor->binding);
	const char *state =
		round->unconfirmed ? "waiting: the store is unconfirmed" : "the TPM is failing";

	if (strcmp(trouble ? trouble : "", round->reported.cause) == 0)
		return;
	problem_set(&round->reported, CITADEL__CODE__CODE_FAILED, "%s", trouble ? trouble : "");
	if (!trouble)
		return;
	say("%s: %s", state, trouble);
	audit_announce(&monitor->audit, LOG_KIND(MONITOR), round->now_ms / 1000, "%s: %s", state,
		       trouble);
}

static void follow_tpm(struct monitor *monitor, struct round *round)
{
	struct binding *binding = &monitor->binding;

	monitor->link.wake_ms = 0;
	if (!binding->stirred && !round->unconfirmed && !*round->reported.cause)
		return;
	binding_poll(binding);
	monitor_send_checkpoint(monitor);
	if (round->unconfirmed != binding->unconfirmed)
		monitor_send_epoch(monitor, round->now_ms / 1000);
	round->unconfirmed = binding->unconfirmed;
	postponed_send(&monitor->postponed, &monitor->link, binding);
	link_flush(&monitor->link);
	/* So that whoever waits for the line can then ask for the status. */
	if (round->leased)
		report_trouble(monitor, round);
	if (binding->stirred)
		monitor->link.wake_ms =
			binding->job && !binding_is_stuck(binding) ? BRISK_MS : IDLE_MS;
}

/* After follow_tpm(), whose alarm it can only bring forward. */
static void follow_quotes(struct monitor *monitor)
{
	struct link *link = &monitor->link;

	quotes_send(&monitor->quotes, link);
	link_flush(link);
	if (monitor->quotes.count)
		link->wake_ms = BRISK_MS;
	else if (!attest_tidy() && !link->wake_ms)
		link->wake_ms = IDLE_MS;
}

void monitor_serve(struct monitor *monitor)
{
	SCOPED_ARENA arena = { .budget = BATCH_BUDGET };
	Citadel__ToMonitor *batch;
	struct round round = { .unconfirmed = monitor->binding.unconfirmed };

	monitor_send_checkpoint(monitor);
	monitor_send_epoch(monitor, clock_ms() / 1000);
	link_flush(&monitor->link);
	while (link_receive(&monitor->link, &arena, &batch)) {
		round.now_ms = time_of(batch, round.renewed_ms);
		handle_batch(monitor, batch, &round);
		log_exceptions(monitor, &round);
		monitor_send_held(monitor);
		arena_clear(&arena);
		follow_tpm(monitor, &round);
		follow_quotes(monitor);
		if (round.leased && !round.unconfirmed && !round.ready)
			say("ready (host: %s)", host_name(monitor->host));
		round.ready = round.leased && !round.unconfirmed;
		audit_tick(&monitor->audit, round.now_ms / 1000);
		/* A snapshot would leave behind the state that the kernel last heard of. */
		if (!round.unconfirmed)
			store_tidy(&monitor->store);
	}
}
