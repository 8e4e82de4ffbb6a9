// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Events for the audit log
 *
 * The monitor never hears of a refusal that was cached, nor of whether a label
 * that it granted was taken on, so the kernel tells it. Nobody waits for that:
 * events are queued and sent in batches, repeats are counted, and so is whatever
 * finds no room. One user can fill only a part of the queue.
 */

#include <linux/slab.h>

#include "ask.h"
#include "event.h"
#include "flow.h"

struct event {
	struct list_head node;
	enum citadel_event_kind kind;
	const struct citadel_label *label;
	u64 files, count;
	struct citadel_facts facts;
};

/* Guards all below. Never taken from an interrupt. */
static DEFINE_SPINLOCK(events_lock);
static LIST_HEAD(events);
static unsigned int queued;
static u64 dropped;
/* When to send them, if there are any. */
static unsigned long due;

/* Returns whether the link has to look at the time again. */
static bool enqueue(enum citadel_event_kind kind, const struct citadel_facts *facts,
		    const struct citadel_label *label, u64 files)
{
	unsigned int own = 0;
	struct event *event;
	bool first;

	guard(spinlock)(&events_lock);
	list_for_each_entry_reverse(event, &events, node) {
		if (!uid_eq(event->facts.account, facts->account))
			continue;
		if (event->kind == kind && event->label == label && event->files == files &&
		    citadel_facts_repeat(facts, &event->facts)) {
			event->count++;
			return false;
		}
		own++;
	}

	first = !queued && !dropped;
	if (first)
		due = jiffies + msecs_to_jiffies(CITADEL_EVENT_DELAY_MS);
	event = NULL;
	if (own < CITADEL_MAX_USER_EVENTS && queued < CITADEL_MAX_EVENTS)
		event = kmalloc(sizeof(*event), GFP_ATOMIC | __GFP_NOWARN);
	if (!event) {
		dropped++;
		return first;
	}
	event->kind = kind;
	event->label = label;
	event->files = files;
	event->count = 1;
	citadel_facts_keep(&event->facts, facts);
	list_add_tail(&event->node, &events);
	return ++queued == CITADEL_EVENT_BATCH || first;
}

static void report(enum citadel_event_kind kind, const struct citadel_facts *facts,
		   const struct citadel_label *label, u64 files)
{
	if (enqueue(kind, facts, label, files))
		citadel_wake_link();
}

void citadel_report_refusal(const struct citadel_facts *facts)
{
	report(CITADEL_EVENT_REFUSAL, facts, NULL, 0);
}

void citadel_report_permitted(const struct citadel_question *question,
			      const struct citadel_object *object)
{
	struct citadel_facts facts;

	if (!in_task())
		return;
	citadel_facts_gather(&facts, question, object, NULL);
	report(CITADEL_EVENT_PERMITTED, &facts, NULL, 0);
}

void citadel_report_change(const struct citadel_label *from, const struct citadel_label *to)
{
	struct citadel_question question = {};
	struct citadel_facts facts;

	citadel_current_subject(&question.subject);
	question.subject.label = from;
	citadel_facts_gather(&facts, &question, &(struct citadel_object){}, NULL);
	report(CITADEL_EVENT_CHANGE, &facts, to, 0);
}

/* The labels are those of @top, which need not be among the @files that changed. */
void citadel_report_relabel(const struct path *top, const struct citadel_label *from,
			    const struct citadel_label *to, u64 files)
{
	struct citadel_object object = { .dentry = top->dentry, .mnt = top->mnt };
	struct citadel_question question = { .object = from };
	struct citadel_facts facts;

	citadel_current_subject(&question.subject);
	citadel_facts_gather(&facts, &question, &object, NULL);
	report(CITADEL_EVENT_RELABEL, &facts, to, files);
}

/* Returns the jiffies until events should be sent even if nothing else is, or 0. */
long citadel_events_due_in(void)
{
	guard(spinlock)(&events_lock);
	if (!queued && !dropped)
		return MAX_SCHEDULE_TIMEOUT;
	return queued >= CITADEL_EVENT_BATCH ? 0 : max((long)(due - jiffies), 0L);
}

/* Returns whether it sent an event, and so whether there may be another. */
static bool send_one(struct citadel_buffer *out)
{
	static struct citadel_groups room;
	struct citadel_pb_kernel_record record = { .event.present = true };
	struct event *event;

	guard(spinlock)(&events_lock);
	event = list_first_entry_or_null(&events, struct event, node);
	if (dropped) {
		record.event.kind = CITADEL_EVENT_DROPPED;
		record.event.count = dropped;
	} else if (event) {
		record.event.kind = event->kind;
		record.event.label = citadel_label_id(event->label);
		record.event.count = event->count;
		record.event.files = event->files;
		citadel_facts_to_pb(&record.event.facts, &room, &event->facts);
	}
	if (!record.event.kind || citadel_pb_append(out, &citadel_kernel_record_table, &record))
		return false;

	if (dropped) {
		dropped = 0;
		return true;
	}
	list_del(&event->node);
	queued--;
	citadel_facts_release(&event->facts);
	kfree(event);
	return true;
}

/* Fills little more than a quarter of @out, which leaves room for most requests. */
void citadel_send_events(struct citadel_buffer *out)
{
	while (out->len < out->size / 4 && send_one(out))
		;
}
