// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The latest refusals, for `citadel why`
 *
 * A refused process chose what is in its record, so records never go to the
 * kernel's log. They leave only through the monitor, which knows who may see
 * them. Each user has a ring for each label, so that a labelled process cannot
 * signal by pushing out the records of an unlabelled one.
 */

#include <linux/mnt_namespace.h>
#include <linux/mount.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/vmalloc.h>

#include "flow.h"
#include "refusal.h"

struct refusal {
	struct citadel_question question;
	/* Holds a reference. NULL if the slot is empty. */
	struct group_info *groups;
	const char *reason;
	time64_t time;
	pid_t pid;
	char command[TASK_COMM_LEN];
	char object[CITADEL_MAX_OBJECT_NAME];
};

struct ring {
	struct list_head node;
	kuid_t user, account;
	const struct citadel_label *label;
	unsigned int latest;
	struct refusal refusals[CITADEL_RING_SIZE];
};

/* Never taken from an interrupt. */
static DEFINE_SPINLOCK(rings_lock);
/* The one written last comes first. */
static LIST_HEAD(rings);
static u64 refusal_count;

/* A directory's path ends in a slash. */
static void name_path(char *name, struct vfsmount *mnt, struct dentry *dentry)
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
	name_path(name, object->mnt ?: found, object->dentry);
	mntput(found);
}

/* As put_group_info(), which may sleep if the list is long. */
static void put_groups(struct group_info *groups)
{
	if (!groups || !refcount_dec_and_test(&groups->usage))
		return;
	if (is_vmalloc_addr(groups))
		vfree_atomic(groups);
	else
		kfree(groups);
}

static void empty_ring(struct ring *ring)
{
	for (int i = 0; i < CITADEL_RING_SIZE; i++)
		put_groups(ring->refusals[i].groups);
	memset(ring->refusals, 0, sizeof(ring->refusals));
}

/* At a limit, it takes over the oldest ring: the account's own, if that is at its limit. */
static struct ring *find_ring(kuid_t user, const struct citadel_label *label)
{
	kuid_t account = citadel_current_account();
	struct ring *ring, *oldest_own = NULL;
	unsigned int count = 0, own = 0;

	list_for_each_entry(ring, &rings, node) {
		if (uid_eq(ring->user, user) && ring->label == label)
			return ring;
		count++;
		if (uid_eq(ring->account, account)) {
			own++;
			oldest_own = ring;
		}
	}

	if (own >= CITADEL_MAX_USER_RINGS) {
		ring = oldest_own;
	} else if (count >= CITADEL_MAX_RINGS) {
		ring = list_last_entry(&rings, struct ring, node);
	} else {
		ring = kzalloc(sizeof(*ring), GFP_ATOMIC | __GFP_NOWARN);
		if (!ring)
			return NULL;
		list_add(&ring->node, &rings);
	}
	empty_ring(ring);
	ring->user = user;
	ring->account = account;
	ring->label = label;
	return ring;
}

/* A program that keeps trying must not push out what went wrong first. */
static bool is_repeat(const struct refusal *new, const struct refusal *last)
{
	return new->pid == last->pid && new->reason == last->reason &&
	       !memcmp(&new->question, &last->question, sizeof(new->question)) &&
	       !strcmp(new->object, last->object);
}

/*
 * Keeps a record under the subject's label. @reason is NULL if the monitor
 * refused, and otherwise lasts for ever. Does not sleep.
 */
void citadel_record_refusal(const struct citadel_question *question,
			    const struct citadel_object *object, const char *reason)
{
	struct refusal refusal = {
		.question = *question,
		.reason = reason,
		.time = ktime_get_real_seconds(),
		.pid = task_tgid_vnr(current),
	};
	struct refusal *slot;
	struct ring *ring;

	if (!in_task())
		return;
	memcpy(refusal.command, current->comm, sizeof(refusal.command) - 1);
	name_object(refusal.object, object);

	guard(spinlock)(&rings_lock);
	WRITE_ONCE(refusal_count, refusal_count + 1);
	ring = find_ring(question->subject.uid, question->subject.label);
	if (!ring)
		return;
	list_move(&ring->node, &rings);
	if (!is_repeat(&refusal, &ring->refusals[ring->latest]))
		ring->latest = (ring->latest + 1) % CITADEL_RING_SIZE;
	slot = &ring->refusals[ring->latest];
	put_groups(slot->groups);
	*slot = refusal;
	slot->groups = get_group_info(current_real_cred()->group_info);
}

static void encode_ring(struct citadel_buffer *out, const struct ring *ring)
{
	static struct citadel_groups room;

	lockdep_assert_held(&rings_lock);
	for (int i = CITADEL_RING_SIZE; i; i--) {
		const struct refusal *refusal =
			&ring->refusals[(ring->latest + i) % CITADEL_RING_SIZE];
		struct citadel_pb_refusal pb = {
			.reason = citadel_text(refusal->reason),
			.object = citadel_text(refusal->object),
			.command = citadel_text(refusal->command),
			.pid = refusal->pid,
			.time = refusal->time,
		};

		if (!refusal->groups)
			return;
		citadel_question_to_pb(&pb.question, &room, &refusal->question, refusal->groups);
		WARN_ON_ONCE(citadel_pb_append(out, &citadel_refusal_table, &pb));
	}
}

/* Encodes the ring written last among the current task's user's, under its label. */
void citadel_encode_refusals(struct citadel_buffer *out, bool any_user, bool any_label)
{
	const struct ring *ring;

	guard(spinlock)(&rings_lock);
	list_for_each_entry(ring, &rings, node) {
		if ((any_user || uid_eq(ring->user, current_euid())) &&
		    (any_label || ring->label == citadel_current_label())) {
			encode_ring(out, ring);
			return;
		}
	}
}

u64 citadel_refusal_count(void)
{
	return READ_ONCE(refusal_count);
}
