/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Events for the audit log
 */

#ifndef _SECURITY_CITADEL_LINK_AUDIT_H
#define _SECURITY_CITADEL_LINK_AUDIT_H

#include <linux/path.h>
#include <linux/sched.h>

#include "state/question.h"

/**
 * struct citadel_audit_data - Who did what to what
 * @question: the subject, the operation and the object
 * @groups: the subject's groups. Borrowed, until citadel_audit_keep() takes a reference
 * @reason: NULL, or a text that lasts for ever, or citadel_monitors_reason
 * @time: when it happened
 * @account: whose limits the subject counts against
 * @starter: who took its label on, or its own user if it has none
 * @pid: the subject's, in the initial namespace
 * @command: the subject's name
 * @object: the object's path or site, or a few words for one that has none
 * @detail: the monitor's reason; or, if there is no reason, the path of the subject's program
 *
 * The process chose much of this, so it leaves the kernel only through the monitor.
 */
struct citadel_audit_data {
	struct citadel_question question;
	struct group_info *groups;
	const char *reason;
	time64_t time;
	kuid_t account;
	kuid_t starter;
	pid_t pid;
	char command[TASK_COMM_LEN];
	char object[CITADEL_MAX_OBJECT_NAME];
	char detail[CITADEL_MAX_DETAIL];
};

extern const char citadel_monitors_reason[];
extern const char citadel_lost_label_reason[];

/* None of these sleeps. */
void citadel_name_path(char name[CITADEL_MAX_OBJECT_NAME], struct vfsmount *mnt,
		       struct dentry *dentry);
void citadel_audit_gather(struct citadel_audit_data *data, const struct citadel_question *question,
			  const struct citadel_object *object, const char *reason);
void citadel_audit_keep(struct citadel_audit_data *kept, const struct citadel_audit_data *data);
void citadel_audit_release(struct citadel_audit_data *kept);
bool citadel_audit_repeats(const struct citadel_audit_data *new,
			   const struct citadel_audit_data *old);
void citadel_audit_to_pb(struct citadel_pb_refusal *pb, struct citadel_groups *room,
			 const struct citadel_audit_data *kept);

/* None of these sleeps. All but the first are for the current task. */
void citadel_report_refusal(const struct citadel_audit_data *data);
bool citadel_has_event_room(void);
void citadel_report_use(enum citadel_event_kind kind, const struct citadel_question *question,
			const struct citadel_object *object);
void citadel_report_change(const struct citadel_label *from, const struct citadel_label *to);
void citadel_report_relabel(const struct path *top, const struct citadel_label *from,
			    const struct citadel_label *to, u64 files);

/* For queue.c. */
long citadel_events_due_in(void);
void citadel_send_events(struct citadel_buffer *out);

#endif /* _SECURITY_CITADEL_LINK_AUDIT_H */
