// SPDX-License-Identifier: Apache-2.0
/* Puts what the kernel reports, and what the monitor decides, in the words of the audit log. */
#include <inttypes.h>

#include "monitor/monitor.h"

#define EVENT_BUDGET ((size_t)8 << 20)

/* @event has all but its detail's time and remarks, which would keep repeats apart or take room. */
static void add(struct monitor *monitor, Citadel__LogEvent *event, uint64_t time, uint64_t count)
{
	if (!event->detail) {
		audit_drop(&monitor->audit, count);
		return;
	}
	event->detail->time = 0;
	event->detail->n_because = 0;
	audit_add(&monitor->audit, event, time, count);
}

static void log_kernel_drops(struct monitor *monitor, uint64_t count, uint64_t now)
{
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;

	event.kind = LOG_KIND(DROPPED);
	event.text = "the kernel's queue of events was full";
	audit_add(&monitor->audit, &event, now, count);
}

void monitor_log_event(struct monitor *monitor, const Citadel__Event *report, uint64_t now)
{
	SCOPED_ARENA arena = { .budget = EVENT_BUDGET };
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;
	struct problem problem;

	if (!audit_has_room(&monitor->audit, report->count))
		return;
	if (report->kind == CITADEL__EVENT_KIND__EVENT_KIND_DROPPED || !report->facts) {
		log_kernel_drops(monitor, report->count, now);
		return;
	}
	if (report->kind == CITADEL__EVENT_KIND__EVENT_KIND_REFUSAL) {
		event.kind = LOG_KIND(REFUSAL);
		event.detail =
			policy_explain(monitor->policy, report->facts, now, &arena, &problem);
	} else {
		event.kind = report->kind == CITADEL__EVENT_KIND__EVENT_KIND_CHANGE
				     ? LOG_KIND(CHANGE)
				     : LOG_KIND(RELABEL);
		event.label = policy_describe(monitor->policy, report->label, &arena, &problem);
		event.detail = policy_state_facts(monitor->policy, report->facts, &arena, &problem);
	}
	if (report->files)
		event.text = arena_printf(&arena, "%" PRIu64 " file%s changed", report->files,
					  report->files == 1 ? "" : "s");
	add(monitor, &event, report->facts->time, report->count);
}

void monitor_log_exception(struct monitor *monitor, const Citadel__Question *question, uint64_t now)
{
	SCOPED_ARENA arena = { .budget = EVENT_BUDGET };
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;
	Citadel__Refusal facts = CITADEL__REFUSAL__INIT;
	struct problem problem;

	if (!audit_has_room(&monitor->audit, 1))
		return;
	facts.question = (Citadel__Question *)question;
	event.kind = question->operation == CITADEL__OPERATION__OPERATION_READ
			     ? LOG_KIND(ENDORSEMENT)
			     : LOG_KIND(RELEASE);
	if (!policy_settings(monitor->policy)->permissive) {
		event.detail = policy_state_facts(monitor->policy, &facts, &arena, &problem);
	} else if ((event.detail =
			    policy_explain(monitor->policy, &facts, now, &arena, &problem))) {
		event.detail->reason = "";
		if (event.detail->n_obstacles ||
		    question->operation == CITADEL__OPERATION__OPERATION_LOOKUP)
			event.kind = LOG_KIND(PERMITTED);
	}
	add(monitor, &event, now, 1);
}

void monitor_log_request(struct monitor *monitor, struct exchange *exchange, Citadel__LogKind kind,
			 const char *text)
{
	SCOPED_ARENA arena = { .budget = EVENT_BUDGET };
	Citadel__Question question = CITADEL__QUESTION__INIT;
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;
	Citadel__Refusal facts = CITADEL__REFUSAL__INIT;
	struct problem problem;

	if (!audit_has_room(&monitor->audit, 1))
		return;
	question.subject = exchange->relay->caller;
	question.object = exchange->relay->object;
	facts.question = &question;
	facts.pid = exchange->relay->pid;
	facts.object = exchange->relay->name;
	event.kind = kind;
	event.text = (char *)text;
	event.detail = policy_state_facts(monitor->policy, &facts, &arena, &problem);
	add(monitor, &event, exchange->now, 1);
}
