// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/events.h"

#include <inttypes.h>
#include <stdio.h>

#include "monitor/core/commit.h"
#include "monitor/core/lost_labels.h"

#define EVENT_BUDGET ((size_t)8 << 20)

static struct holder holder_of(const Citadel__Subject *subject, enum holder_kind kind)
{
	if (!subject)
		return (struct holder){ .kind = HOLDER_KERNEL };
	/* Nothing with a secrecy tag can publish. */
	if (subject->label.len && kind != HOLDER_PUBLISHER)
		kind |= HOLDER_LABELLED;
	return (struct holder){ subject->account ? subject->account : subject->uid, kind };
}

/* If not, counts @count events as dropped. */
static bool has_room(struct monitor *monitor, struct holder holder, uint64_t count)
{
	if (audit_has_room(&monitor->audit, holder))
		return true;
	audit_drop(&monitor->audit, count);
	return false;
}

/* @event has all but its detail's time and remarks, which would keep repeats apart or take room. */
static bool add(struct monitor *monitor, const Citadel__Subject *subject, struct holder holder,
		Citadel__LogEvent *event, uint64_t time, uint64_t count)
{
	if (!event->detail) {
		audit_drop(&monitor->audit, count);
		return false;
	}
	event->detail->time = 0;
	event->detail->n_because = 0;
	if (event->kind == LOG_KIND(REFUSAL) || event->kind == LOG_KIND(PERMITTED))
		wants_add(&monitor->wants, monitor->policy, subject, event, time, count);
	return audit_add(&monitor->audit, holder, event, time, count);
}

static void log_kernel_drops(struct monitor *monitor, uint64_t count, uint64_t now)
{
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;

	event.kind = LOG_KIND(DROPPED);
	event.text = "the kernel's queue of events was full";
	audit_add(&monitor->audit, (struct holder){ .kind = HOLDER_KERNEL }, &event, now, count);
}

/* @facts has at least a question, which a row or a lenient policy has allowed. */
static void log_exception(struct monitor *monitor, const Citadel__Refusal *facts, uint64_t now)
{
	SCOPED_ARENA arena = { .budget = EVENT_BUDGET };
	const Citadel__Question *question = facts->question;
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;
	struct problem problem;

	event.kind = question->operation == CITADEL__OPERATION__OPERATION_READ
			     ? LOG_KIND(ENDORSEMENT)
			     : LOG_KIND(RELEASE);
	if (!policy_is_lenient(monitor->policy)) {
		event.detail = policy_state_facts(monitor->policy, facts, &arena, &problem);
	} else if ((event.detail = policy_explain(monitor->policy, facts, now, &arena, &problem))) {
		event.detail->reason = "";
		if (event.detail->n_obstacles ||
		    question->operation == CITADEL__OPERATION__OPERATION_LOOKUP)
			event.kind = LOG_KIND(PERMITTED);
	}
	add(monitor, question->subject, holder_of(question->subject, HOLDER_RELEASER), &event, now,
	    1);
}

/* If the store cannot be written, only the log has it. */
static void note_lost_label(struct monitor *monitor, const Citadel__Refusal *refusal)
{
	struct problem problem;

	if (monitor->binding.unconfirmed)
		return;
	lost_labels_note(&monitor->sql, refusal);
	if (!sql_succeeded(&monitor->sql, &problem) || !monitor_commit(monitor, &problem))
		store_rollback(&monitor->store);
}

void monitor_log_event(struct monitor *monitor, const Citadel__Event *report, uint64_t now)
{
	SCOPED_ARENA arena = { .budget = EVENT_BUDGET };
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;
	const Citadel__Question *question = report->details ? report->details->question : NULL;
	const Citadel__Subject *subject = question ? question->subject : NULL;
	bool output = subject && report->kind == CITADEL__EVENT_KIND__EVENT_KIND_OUTPUT;
	bool lost = subject && report->kind == CITADEL__EVENT_KIND__EVENT_KIND_LOST_LABEL;
	struct holder holder = holder_of(subject, output ? HOLDER_RELEASER : HOLDER_USER);
	struct problem problem;

	if (lost)
		note_lost_label(monitor, report->details);
	if (!has_room(monitor, holder, report->count)) {
		wants_add(&monitor->wants, monitor->policy, subject, NULL, now, report->count);
		return;
	}
	if (report->kind == CITADEL__EVENT_KIND__EVENT_KIND_DROPPED || !report->details) {
		log_kernel_drops(monitor, report->count, now);
		return;
	}
	if (output) {
		log_exception(monitor, report->details, now);
		return;
	}
	if (lost || report->kind == CITADEL__EVENT_KIND__EVENT_KIND_REFUSAL) {
		event.kind = LOG_KIND(REFUSAL);
		event.detail =
			policy_explain(monitor->policy, report->details, now, &arena, &problem);
	} else if (report->kind == CITADEL__EVENT_KIND__EVENT_KIND_PERMITTED) {
		event.kind = LOG_KIND(PERMITTED);
		event.detail =
			policy_explain(monitor->policy, report->details, now, &arena, &problem);
		if (event.detail)
			event.detail->reason = "";
	} else {
		event.kind = report->kind == CITADEL__EVENT_KIND__EVENT_KIND_CHANGE
				     ? LOG_KIND(CHANGE)
				     : LOG_KIND(RELABEL);
		event.label = policy_describe(monitor->policy, report->label, &arena, &problem);
		event.detail =
			policy_state_facts(monitor->policy, report->details, &arena, &problem);
	}
	if (report->files)
		event.text = arena_printf(&arena, "%" PRIu64 " file%s changed", report->files,
					  report->files == 1 ? "" : "s");
	add(monitor, subject, holder, &event, report->details->time, report->count);
}

bool monitor_can_log_exception(struct monitor *monitor, const Citadel__Question *question)
{
	struct problem problem;

	return audit_can_record(&monitor->audit, holder_of(question->subject, HOLDER_RELEASER),
				&problem);
}

void monitor_log_exception(struct monitor *monitor, const Citadel__Question *question, uint64_t now)
{
	Citadel__Refusal facts = CITADEL__REFUSAL__INIT;

	facts.question = (Citadel__Question *)question;
	log_exception(monitor, &facts, now);
}

void monitor_log_sent(struct monitor *monitor, Citadel__Subject *subject, const char *destination,
		      uint64_t bytes, uint64_t now)
{
	struct holder holder = holder_of(subject, HOLDER_RELEASER);
	SCOPED_ARENA arena = { .budget = EVENT_BUDGET };
	Citadel__Question question = CITADEL__QUESTION__INIT;
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;
	Citadel__Refusal facts = CITADEL__REFUSAL__INIT;
	struct problem problem;

	if (!has_room(monitor, holder, 1))
		return;
	question.subject = subject;
	question.operation = CITADEL__OPERATION__OPERATION_WRITE;
	facts.question = &question;
	event.kind = LOG_KIND(RELEASE);
	event.sent = bytes;
	event.detail = policy_state_facts(monitor->policy, &facts, &arena, &problem);
	if (event.detail)
		event.detail->destination = (char *)destination;
	add(monitor, subject, holder, &event, now, 1);
}

bool monitor_log_link(struct monitor *monitor, Citadel__Subject *subject,
		      const struct policy_peer *peer, const char *trouble, uint64_t now,
		      struct problem *problem)
{
	struct holder holder = holder_of(subject, trouble ? HOLDER_USER : HOLDER_RELEASER);
	SCOPED_ARENA arena = { .budget = EVENT_BUDGET };
	Citadel__Question question = CITADEL__QUESTION__INIT;
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;
	Citadel__Refusal facts = CITADEL__REFUSAL__INIT;
	Citadel__Destination destination;
	uint8_t room[16];

	if (!audit_can_record(&monitor->audit, holder, problem))
		return false;
	if (peer) {
		destination = policy_peer_destination(peer, room);
		question.destination = &destination;
	}
	question.subject = subject;
	facts.question = &question;
	event.kind = LOG_KIND(LINK);
	event.text = trouble ? arena_printf(&arena, "no link: %s", trouble)
			     : "a shared network was linked to the peer";
	event.detail = policy_state_facts(monitor->policy, &facts, &arena, problem);
	return add(monitor, subject, holder, &event, now, 1) ||
	       FAIL(problem, FAILED, "the log has no room to record the link");
}

bool monitor_log_signature(struct monitor *monitor, Citadel__Subject *subject, const char *key,
			   uint64_t now, struct problem *problem)
{
	struct holder holder = holder_of(subject, HOLDER_RELEASER);
	SCOPED_ARENA arena = { .budget = EVENT_BUDGET };
	Citadel__Question question = CITADEL__QUESTION__INIT;
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;
	Citadel__Refusal facts = CITADEL__REFUSAL__INIT;

	if (!audit_can_record(&monitor->audit, holder, problem))
		return false;
	question.subject = subject;
	facts.question = &question;
	event.kind = LOG_KIND(SIGNATURE);
	event.text = arena_printf(&arena, "signed with the key %s", key);
	event.detail = policy_state_facts(monitor->policy, &facts, &arena, problem);
	return add(monitor, subject, holder, &event, now, 1) ||
	       FAIL(problem, FAILED, "the log has no room to count the signature");
}

static bool add_request(struct monitor *monitor, struct exchange *exchange, struct holder holder,
			Citadel__LogKind kind, const char *text)
{
	SCOPED_ARENA arena = { .budget = EVENT_BUDGET };
	Citadel__Question question = CITADEL__QUESTION__INIT;
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;
	Citadel__Refusal facts = CITADEL__REFUSAL__INIT;
	struct problem problem;

	question.subject = exchange->relay->caller;
	question.object = exchange->relay->object;
	facts.question = &question;
	facts.pid = exchange->relay->pid;
	event.kind = kind;
	event.text = (char *)text;
	event.detail = policy_state_facts(monitor->policy, &facts, &arena, &problem);
	if (kind == LOG_KIND(REMOVAL))
		event.label =
			policy_describe(monitor->policy, exchange->reply.label, &arena, &problem);
	/* The user's own list gets neither a file's digest nor its path, which may be secret. */
	if (event.detail && kind == LOG_KIND(REFUSAL) && !exchange->relay->resolved)
		wants_add(&monitor->wants, monitor->policy, question.subject, &event, exchange->now,
			  1);
	if (event.detail)
		event.detail->object = exchange->relay->name;
	return add(monitor, NULL, holder, &event, exchange->now, 1);
}

void monitor_log_request(struct monitor *monitor, struct exchange *exchange, Citadel__LogKind kind,
			 const char *text)
{
	struct holder holder = holder_of(exchange->relay->caller, HOLDER_USER);

	if (has_room(monitor, holder, 1))
		add_request(monitor, exchange, holder, kind, text);
}

bool monitor_record_request(struct monitor *monitor, struct exchange *exchange)
{
	struct holder holder = holder_of(exchange->relay->caller,
					 exchange->log_kind == LOG_KIND(PUBLISH) ? HOLDER_PUBLISHER
										 : HOLDER_REMOVER);

	return audit_can_sync(&monitor->audit, holder, &exchange->problem) &&
	       (add_request(monitor, exchange, holder, exchange->log_kind, exchange->log_text) ||
		FAIL(&exchange->problem, FAILED, "the log has no room for the record"));
}
