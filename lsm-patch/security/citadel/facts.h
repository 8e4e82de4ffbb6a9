/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Who did what to what
 */

#ifndef _SECURITY_CITADEL_FACTS_H
#define _SECURITY_CITADEL_FACTS_H

#include <linux/sched.h>

#include "question.h"

struct citadel_object;
struct dentry;
struct vfsmount;

/* The process chose much of this, so it leaves the kernel only through the monitor. */
struct citadel_facts {
	struct citadel_question question;
	/* Holds a reference, once the facts are kept. */
	struct group_info *groups;
	/* NULL, or a text that lasts for ever. */
	const char *reason;
	time64_t time;
	kuid_t account;
	pid_t pid;
	char command[TASK_COMM_LEN];
	char object[CITADEL_MAX_OBJECT_NAME];
};

/* None of these sleeps. */
void citadel_name_path(char name[CITADEL_MAX_OBJECT_NAME], struct vfsmount *mnt,
		       struct dentry *dentry);
void citadel_facts_gather(struct citadel_facts *facts, const struct citadel_question *question,
			  const struct citadel_object *object, const char *reason);
void citadel_facts_keep(struct citadel_facts *kept, const struct citadel_facts *facts);
void citadel_facts_release(struct citadel_facts *kept);
bool citadel_facts_repeat(const struct citadel_facts *new, const struct citadel_facts *old);
void citadel_facts_to_pb(struct citadel_pb_refusal *pb, struct citadel_groups *room,
			 const struct citadel_facts *kept);

#endif /* _SECURITY_CITADEL_FACTS_H */
