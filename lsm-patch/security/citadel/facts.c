// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Who did what to what
 */

#include <linux/mnt_namespace.h>
#include <linux/mount.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/vmalloc.h>

#include "facts.h"
#include "flow.h"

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

void citadel_facts_gather(struct citadel_facts *facts, const struct citadel_question *question,
			  const struct citadel_object *object, const char *reason)
{
	*facts = (struct citadel_facts){
		.question = *question,
		.reason = reason,
		.time = ktime_get_real_seconds(),
		.account = citadel_current_account(),
		.pid = task_tgid_vnr(current),
	};
	memcpy(facts->command, current->comm, sizeof(facts->command) - 1);
	name_object(facts->object, object);
}

/* @facts are the current task's, and @kept holds nothing. */
void citadel_facts_keep(struct citadel_facts *kept, const struct citadel_facts *facts)
{
	*kept = *facts;
	kept->groups = get_group_info(current_real_cred()->group_info);
}

/* Not by put_group_info(), which may sleep if the list is long. */
void citadel_facts_release(struct citadel_facts *kept)
{
	struct group_info *groups = kept->groups;

	if (!groups || !refcount_dec_and_test(&groups->usage))
		return;
	if (is_vmalloc_addr(groups))
		vfree_atomic(groups);
	else
		kfree(groups);
}

bool citadel_facts_repeat(const struct citadel_facts *new, const struct citadel_facts *old)
{
	return new->pid == old->pid && new->reason == old->reason &&
	       !memcmp(&new->question, &old->question, sizeof(new->question)) &&
	       !strcmp(new->object, old->object);
}

/* @pb borrows from the other two. */
void citadel_facts_to_pb(struct citadel_pb_refusal *pb, struct citadel_groups *room,
			 const struct citadel_facts *kept)
{
	*pb = (struct citadel_pb_refusal){
		.present = true,
		.reason = citadel_text(kept->reason),
		.object = citadel_text(kept->object),
		.command = citadel_text(kept->command),
		.pid = kept->pid,
		.time = kept->time,
	};
	citadel_question_to_pb(&pb->question, room, &kept->question, kept->groups);
	citadel_account_to_pb(&pb->question.subject, kept->account);
}
