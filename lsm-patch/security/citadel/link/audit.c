// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Events for the audit log
 *
 * The monitor never hears of a refusal that was cached, nor of whether a label
 * that it granted was taken on, so the kernel tells it. Nobody waits for that:
 * events are queued and sent in batches, repeats are counted, and so is whatever
 * finds no room. One user can fill only a part of the queue.
 */

#include <linux/file.h>
#include <linux/mnt_namespace.h>
#include <linux/mount.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/vmalloc.h>

#include "link/audit.h"
#include "link/lease.h"
#include "state/task.h"

struct event {
	struct list_head node;
	enum citadel_event_kind kind;
	const struct citadel_label *label;
	u64 files, count;
	struct citadel_audit_data data;
};

/* Guards all below. Never taken from an interrupt. */
static DEFINE_SPINLOCK(events_lock);
static LIST_HEAD(events);
static unsigned int queued;
static u64 dropped;
/* When to send them, if there are any. */
static unsigned long due;

/* Only its address matters. */
const char citadel_monitors_reason[1];

/* The monitor is told of these refusals apart, for `citadel status`. */
const char citadel_lost_label_reason[] = {
	"security.citadel cannot be written directly, so the file was restored or copied without its label: use `citadel restore` or `citadel label`"
};

/* A directory's path ends in a slash. @mnt may be NULL. */
void citadel_name_path(char name[CITADEL_MAX_OBJECT_NAME], struct vfsmount *mnt,
		       struct dentry *dentry)
{
	const size_t size = CITADEL_MAX_OBJECT_NAME - 1;
	const struct path mounted = { .mnt = mnt, .dentry = dentry };
	const char *path = mnt ? d_path(&mounted, name, size) : dentry_path(dentry, name, size);
	size_t len;

	if (IS_ERR(path))
		path = "(a path too long to keep)";
	len = strlen(path);
	memmove(name, path, len + 1);
	if (d_is_dir(dentry) && name[0] == '/' && len > 1)
		memcpy(name + len, "/", 2);
}

static void name_object(char *name, const struct citadel_object *object)
{
	struct vfsmount *found = NULL;

	if (!object->dentry || !current->fs) {
		strscpy(name, object->name ?: "", CITADEL_MAX_OBJECT_NAME);
		return;
	}
	if (!object->mnt)
		found = mnt_find_for_dentry(object->dentry);
	citadel_name_path(name, object->mnt ?: found, object->dentry);
	mntput(found);
}

/* So that the monitor can tell when a row names this program, as it once was. */
static void name_program(char *name)
{
	struct file *program = current->mm ? get_mm_exe_file(current->mm) : NULL;
	const char *path;

	if (!program)
		return;
	path = file_path(program, name, CITADEL_MAX_DETAIL);
	if (IS_ERR(path))
		path = "";
	memmove(name, path, strlen(path) + 1);
	fput(program);
}

void citadel_audit_gather(struct citadel_audit_data *data, const struct citadel_question *question,
			  const struct citadel_object *object, const char *reason)
{
	*data = (struct citadel_audit_data){
		.question = *question,
		.groups = current_real_cred()->group_info,
		.reason = reason,
		.time = ktime_get_real_seconds(),
		.account = citadel_current_account(),
		.starter = question->subject.label ? citadel_acting_domain()->first_user :
						     question->subject.uid,
		.pid = task_tgid_nr(current),
	};
	memcpy(data->command, current->comm, sizeof(data->command) - 1);
	name_object(data->object, object);
	if (!reason && question->operation)
		name_program(data->detail);
}

/* @kept holds nothing. */
void citadel_audit_keep(struct citadel_audit_data *kept, const struct citadel_audit_data *data)
{
	*kept = *data;
	get_group_info(kept->groups);
}

/* Not by put_group_info(), which may sleep if the list is long. */
void citadel_audit_release(struct citadel_audit_data *kept)
{
	struct group_info *groups = kept->groups;

	if (!groups || !refcount_dec_and_test(&groups->usage))
		return;
	if (is_vmalloc_addr(groups))
		vfree_atomic(groups);
	else
		kfree(groups);
}

bool citadel_audit_repeats(const struct citadel_audit_data *new,
			   const struct citadel_audit_data *old)
{
	return new->pid == old->pid && new->reason == old->reason &&
	       !memcmp(&new->question, &old->question, sizeof(new->question)) &&
	       !strcmp(new->object, old->object) && !strcmp(new->detail, old->detail);
}

/* @pb borrows from the other two. */
void citadel_audit_to_pb(struct citadel_pb_refusal *pb, struct citadel_groups *room,
			 const struct citadel_audit_data *kept)
{
	*pb = (struct citadel_pb_refusal){
		.present = true,
		.reason = citadel_text(kept->reason == citadel_monitors_reason ? kept->detail :
										 kept->reason),
		.executable = citadel_text(kept->reason ? NULL : kept->detail),
		.object = citadel_text(kept->object),
		.command = citadel_text(kept->command),
		.pid = kept->pid,
		.time = kept->time,
	};
	citadel_question_to_pb(&pb->question, room, &kept->question, kept->groups);
	citadel_account_to_pb(&pb->question.subject, kept->account);
	if (kept->question.dest.kind == CITADEL_DESTINATION_SITE)
		swap(pb->question.destination.site, pb->object);
}

/* For a user who has @own events in the queue. */
static bool has_room(unsigned int own)
{
	lockdep_assert_held(&events_lock);
	return own < CITADEL_MAX_USER_EVENTS && queued < CITADEL_MAX_EVENTS;
}

/* Returns whether the link has to look at the time again. */
static bool enqueue(enum citadel_event_kind kind, const struct citadel_audit_data *data,
		    const struct citadel_label *label, u64 files)
{
	unsigned int own = 0;
	struct event *event;
	bool first;

	guard(spinlock)(&events_lock);
	list_for_each_entry_reverse(event, &events, node) {
		if (!uid_eq(event->data.account, data->account))
			continue;
		if (event->kind == kind && event->label == label && event->files == files &&
		    citadel_audit_repeats(data, &event->data)) {
			event->count++;
			return false;
		}
		own++;
	}

	first = !queued && !dropped;
	if (first)
		due = jiffies + msecs_to_jiffies(CITADEL_EVENT_DELAY_MS);
	event = NULL;
	if (has_room(own))
		event = kmalloc(sizeof(*event), GFP_ATOMIC | __GFP_NOWARN);
	if (!event) {
		dropped++;
		return first;
	}
	event->kind = kind;
	event->label = label;
	event->files = files;
	event->count = 1;
	citadel_audit_keep(&event->data, data);
	list_add_tail(&event->node, &events);
	return ++queued == CITADEL_EVENT_BATCH || first;
}

static void report(enum citadel_event_kind kind, const struct citadel_audit_data *data,
		   const struct citadel_label *label, u64 files)
{
	if (enqueue(kind, data, label, files))
		citadel_wake_link();
}

void citadel_report_refusal(const struct citadel_audit_data *data)
{
	bool lost = data->reason == citadel_lost_label_reason && !data->question.subject.label;

	report(lost ? CITADEL_EVENT_LOST_LABEL : CITADEL_EVENT_REFUSAL, data, NULL, 0);
}

/* Whether an event of the current task's would be queued now, and not only counted. */
bool citadel_has_event_room(void)
{
	kuid_t account = citadel_current_account();
	const struct event *event;
	unsigned int own = 0;

	if (!in_task())
		return false;
	guard(spinlock)(&events_lock);
	list_for_each_entry(event, &events, node)
		own += uid_eq(event->data.account, account);
	return has_room(own);
}

void citadel_report_use(enum citadel_event_kind kind, const struct citadel_question *question,
			const struct citadel_object *object)
{
	struct citadel_audit_data data;

	if (!in_task())
		return;
	citadel_audit_gather(&data, question, object, NULL);
	report(kind, &data, NULL, 0);
}

void citadel_report_change(const struct citadel_label *from, const struct citadel_label *to)
{
	struct citadel_question question = {};
	struct citadel_audit_data data;

	question.subject = citadel_current_subject();
	question.subject.label = from;
	citadel_audit_gather(&data, &question, &(struct citadel_object){}, NULL);
	report(CITADEL_EVENT_CHANGE, &data, to, 0);
}

/* The labels are those of @top, which need not be among the @files that changed. */
void citadel_report_relabel(const struct path *top, const struct citadel_label *from,
			    const struct citadel_label *to, u64 files)
{
	struct citadel_object object = { .dentry = top->dentry, .mnt = top->mnt };
	struct citadel_question question = { .object = from };
	struct citadel_audit_data data;

	question.subject = citadel_current_subject();
	citadel_audit_gather(&data, &question, &object, NULL);
	report(CITADEL_EVENT_RELABEL, &data, to, files);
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
	static struct citadel_pb_kernel_record record;
	struct event *event;

	guard(spinlock)(&events_lock);
	memset(&record, 0, sizeof(record));
	record.event.present = true;
	event = list_first_entry_or_null(&events, struct event, node);
	if (dropped) {
		record.event.kind = CITADEL_EVENT_DROPPED;
		record.event.count = dropped;
	} else if (event) {
		record.event.kind = event->kind;
		record.event.label = citadel_label_id(event->label);
		record.event.count = event->count;
		record.event.files = event->files;
		citadel_audit_to_pb(&record.event.details, &room, &event->data);
	}
	if (!record.event.kind || citadel_pb_append(out, &citadel_kernel_record_table, &record))
		return false;

	if (dropped) {
		dropped = 0;
		return true;
	}
	list_del(&event->node);
	queued--;
	citadel_audit_release(&event->data);
	kfree(event);
	return true;
}

/* Fills little more than a quarter of @out, which leaves room for most requests. */
void citadel_send_events(struct citadel_buffer *out)
{
	while (out->len < out->size / 4 && send_one(out))
		;
}
