// SPDX-License-Identifier: Apache-2.0
/* The loop: read a batch, answer each record, write once, and then log the releases. */
#include <string.h>
#include <time.h>

#include "monitor/host.h"
#include "monitor/log.h"
#include "monitor/monitor.h"

uint64_t clock_ms(void)
{
	struct timespec now;

	if (clock_gettime(CLOCK_REALTIME, &now) != 0 || now.tv_sec < 0)
		DIE("cannot read the clock");
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* All that answers depend on, other than their questions. */
struct epoch {
	uint8_t policy_hash[BUNDLE_HASH_SIZE];
	uint64_t next_until;
};

static struct epoch current_epoch(struct monitor *monitor, uint64_t now)
{
	struct state state = state_read(&monitor->sql);
	struct problem problem;
	struct epoch epoch;

	if (!sql_succeeded(&monitor->sql, &problem) ||
	    !policy_next_until(monitor->policy, now, &epoch.next_until, &problem))
		DIE("%s", problem.cause);
	memcpy(epoch.policy_hash, state.hash, sizeof(epoch.policy_hash));
	return epoch;
}

/* Derived, not counted, so that a restart ends no reservation unless an `until` has passed. */
static uint64_t epoch_id(const struct epoch *epoch)
{
	uint8_t hash[crypto_hash_sha256_BYTES];
	uint64_t id;

	crypto_hash_sha256(hash, (const uint8_t *)epoch, sizeof(*epoch));
	memcpy(&id, hash, sizeof(id));
	return id;
}

void monitor_send_epoch(struct monitor *monitor, uint64_t now)
{
	struct epoch epoch = current_epoch(monitor, now);
	Citadel__Epoch record = CITADEL__EPOCH__INIT;
	struct problem problem;

	state_send_anchors(&monitor->sql, &monitor->link);
	if (!sql_succeeded(&monitor->sql, &problem))
		DIE("%s", problem.cause);
	record.id = monitor->epoch = epoch_id(&epoch);
	LINK_SEND(&monitor->link, EPOCH, .epoch = &record);
}

static void renew(struct monitor *monitor, const Citadel__Renew *request, uint64_t now_ms)
{
	const struct policy_settings *settings = policy_settings(monitor->policy);
	struct epoch epoch = current_epoch(monitor, now_ms / 1000);
	Citadel__Lease lease = CITADEL__LEASE__INIT;

	/* The kernel's own timer knows nothing of a clock that was set past an `until`. */
	if (epoch_id(&epoch) != monitor->epoch)
		monitor_send_epoch(monitor, now_ms / 1000);
	lease.id = request->id;
	lease.lease_ms = settings->lease_seconds * 1000;
	lease.wait_ms = settings->wait_seconds * 1000;
	if (epoch.next_until) {
		uint64_t left = epoch.next_until * 1000 - now_ms;

		lease.epoch_ends_ms = left < UINT32_MAX ? (uint32_t)left : UINT32_MAX;
	}
	LINK_SEND(&monitor->link, LEASE, .lease = &lease);
}

/* What the loop keeps from one record to the next. */
struct round {
	/* Taken for each batch, and again only after a relay. */
	uint64_t now_ms;
	/* When the lease was last renewed. No question is judged as of an earlier time. */
	uint64_t renewed_ms;
	bool leased;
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

/* A record of a kind that is not known has no id to refuse. */
static void handle_record(struct monitor *monitor, const Citadel__KernelRecord *record,
			  struct round *round)
{
	if (record->record_case == CITADEL__KERNEL_RECORD__RECORD_QUESTION) {
		answer(monitor, record->question, round);
		return;
	}
	/* So that the log is in order, and in the words of the policy that decided. */
	log_exceptions(monitor, round);
	if (record->record_case == CITADEL__KERNEL_RECORD__RECORD_RELAY) {
		monitor_relay(monitor, record->relay, round->now_ms / 1000);
		round->now_ms = clock_ms();
	} else if (record->record_case == CITADEL__KERNEL_RECORD__RECORD_RENEW) {
		renew(monitor, record->renew, round->now_ms);
		/* How far the log has got can wait for a frame that goes anyway. */
		monitor_send_memento(monitor);
		round->renewed_ms = round->now_ms;
		round->leased = true;
	} else if (record->record_case == CITADEL__KERNEL_RECORD__RECORD_EVENT) {
		monitor_log_event(monitor, record->event, round->now_ms / 1000);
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

void monitor_serve(struct monitor *monitor)
{
	SCOPED_ARENA arena = { .budget = BATCH_BUDGET };
	Citadel__ToMonitor *batch;
	struct round round = { 0 };
	bool ready = false;

	monitor_send_memento(monitor);
	monitor_send_epoch(monitor, clock_ms() / 1000);
	link_flush(&monitor->link);
	while (link_receive(&monitor->link, &arena, &batch)) {
		round.now_ms = time_of(batch, round.renewed_ms);
		for (size_t i = 0; i < batch->n_records; i++)
			handle_record(monitor, batch->records[i], &round);
		link_flush(&monitor->link);
		log_exceptions(monitor, &round);
		monitor_send_held(monitor);
		arena_clear(&arena);
		if (round.leased && !ready)
			say("ready (host: %s)", host_name(monitor->host));
		ready = round.leased;
		audit_tick(&monitor->audit, round.now_ms / 1000);
		store_tidy(&monitor->store);
	}
}
