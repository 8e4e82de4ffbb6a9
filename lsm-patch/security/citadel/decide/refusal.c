// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The latest refusals, for `citadel why`
 *
 * A refused process chose what is in its record, so records never go to the
 * kernel's log. They leave only through the monitor, which knows who may see
 * them. Each user has a ring for each label, so that a labelled process cannot
 * signal by pushing out the records of an unlabelled one. Nor may it signal by
 * its choice of label, or by being refused at all, so an unlabelled user is told
 * only which label their unlabelled processes took on last.
 */

#include <linux/slab.h>

#include "decide/refusal.h"
#include "link/audit.h"
#include "state/task.h"

struct ring {
	struct list_head node;
	kuid_t user, account;
	/* Who took the label on. They see the refusals of a setuid program that they ran. */
	kuid_t starter;
	const struct citadel_label *label;
	unsigned int latest;
	/* The value of refusal_count when it was last written. */
	u64 written;
	/* An empty slot has no groups. */
	struct citadel_audit_data refusals[CITADEL_RING_SIZE];
};

/* Never taken from an interrupt. */
static DEFINE_SPINLOCK(rings_lock);
/* The one written last comes first. */
static LIST_HEAD(rings);
static u64 refusal_count;

/* The latest comes first. */
static struct hint {
	kuid_t user;
	const struct citadel_label *label;
	u64 written;
} hints[CITADEL_MAX_HINTS];

static void empty_ring(struct ring *ring)
{
	for (int i = 0; i < CITADEL_RING_SIZE; i++)
		citadel_audit_release(&ring->refusals[i]);
	memset(ring->refusals, 0, sizeof(ring->refusals));
}

/* At a limit, it takes over the oldest ring: the account's own, if that is at its limit. */
static struct ring *find_ring(const struct citadel_audit_data *refusal)
{
	const struct citadel_label *label = refusal->question.subject.label;
	kuid_t user = refusal->question.subject.uid;
	kuid_t starter = refusal->starter, account = refusal->account;
	struct ring *ring, *oldest = NULL, *oldest_own = NULL;
	unsigned int count = 0, own = 0;

	list_for_each_entry(ring, &rings, node) {
		if (uid_eq(ring->user, user) && uid_eq(ring->starter, starter) &&
		    ring->label == label)
			return ring;
		if (!ring->label != !label)
			continue;
		count++;
		oldest = ring;
		if (uid_eq(ring->account, account)) {
			own++;
			oldest_own = ring;
		}
	}

	if (own >= CITADEL_MAX_USER_RINGS) {
		ring = oldest_own;
	} else if (count >= CITADEL_MAX_RINGS) {
		ring = oldest;
	} else {
		ring = kzalloc(sizeof(*ring), GFP_ATOMIC | __GFP_NOWARN);
		if (!ring)
			return NULL;
		list_add(&ring->node, &rings);
	}
	empty_ring(ring);
	ring->user = user;
	ring->starter = starter;
	ring->account = account;
	ring->label = label;
	return ring;
}

static void keep(const struct citadel_audit_data *refusal)
{
	struct ring *ring;

	guard(spinlock)(&rings_lock);
	WRITE_ONCE(refusal_count, refusal_count + 1);
	ring = find_ring(refusal);
	if (!ring)
		return;
	list_move(&ring->node, &rings);
	ring->written = refusal_count;
	/* A program that keeps trying must not push out what went wrong first. */
	if (!citadel_audit_repeats(refusal, &ring->refusals[ring->latest]))
		ring->latest = (ring->latest + 1) % CITADEL_RING_SIZE;
	citadel_audit_release(&ring->refusals[ring->latest]);
	citadel_audit_keep(&ring->refusals[ring->latest], refusal);
}

/* Has a refusal, of any process, logged and kept. Does not sleep. */
void citadel_keep_refusal(const struct citadel_audit_data *refusal)
{
	citadel_report_refusal(refusal);
	keep(refusal);
}

/*
 * Keeps a record under the subject's label. @reason is NULL if the monitor
 * refused, and otherwise lasts for ever. Does not sleep.
 */
void citadel_record_refusal(const struct citadel_question *question,
			    const struct citadel_object *object, const char *reason)
{
	struct citadel_audit_data refusal;

	if (!in_task())
		return;
	citadel_audit_gather(&refusal, question, object, reason);
	citadel_keep_refusal(&refusal);
}

/* The same for a request, which the monitor has refused for @cause and has logged itself. */
void citadel_record_denial(const struct citadel_object *object, struct citadel_bytes cause)
{
	struct citadel_question question = { .object = object->label };
	struct citadel_audit_data refusal;

	question.subject = citadel_current_subject();
	citadel_audit_gather(&refusal, &question, object, citadel_monitors_reason);
	memcpy(refusal.detail, cause.data, min(cause.len, sizeof(refusal.detail) - 1));
	keep(&refusal);
}

static void encode_ring(struct citadel_buffer *out, const struct ring *ring)
{
	static struct citadel_groups room;

	lockdep_assert_held(&rings_lock);
	for (int i = CITADEL_RING_SIZE; i; i--) {
		const struct citadel_audit_data *refusal =
			&ring->refusals[(ring->latest + i) % CITADEL_RING_SIZE];
		struct citadel_pb_refusal pb;

		if (!refusal->groups)
			return;
		citadel_audit_to_pb(&pb, &room, refusal);
		WARN_ON_ONCE(citadel_pb_append(out, &citadel_refusal_table, &pb));
	}
}

/* Returns the current user's hint, or else the oldest. */
static struct hint *find_hint(void)
{
	struct hint *hint = hints;

	while (hint < hints + ARRAY_SIZE(hints) - 1 && !uid_eq(hint->user, current_euid()))
		hint++;
	return hint;
}

/* The current task has just changed its label. Does not sleep. */
void citadel_record_change(const struct citadel_label *from, const struct citadel_label *to)
{
	citadel_report_change(from, to);
	if (from)
		return;

	guard(spinlock)(&rings_lock);
	memmove(hints + 1, hints, (find_hint() - hints) * sizeof(*hints));
	hints[0] = (struct hint){ current_euid(), to, refusal_count };
}

static const struct ring *latest_ring(bool admin, bool own_label)
{
	const struct ring *ring;

	list_for_each_entry(ring, &rings, node)
		if ((admin || uid_eq(ring->user, current_euid()) ||
		     uid_eq(ring->starter, current_euid())) &&
		    (ring->label == citadel_current_label() ||
		     (!own_label && (admin || !ring->label))))
			return ring;
	return NULL;
}

/* Encodes the latest ring that the task may know of, or returns a label to ask under. */
const struct citadel_label *citadel_encode_refusals(struct citadel_buffer *out, bool admin,
						    bool own_label)
{
	const struct ring *ring;
	const struct hint *hint;

	guard(spinlock)(&rings_lock);
	ring = latest_ring(admin, own_label);
	hint = find_hint();
	if (!admin && !own_label && !citadel_current_label() && hint->label &&
	    uid_eq(hint->user, current_euid()) && (!ring || ring->written <= hint->written))
		return hint->label;
	if (ring)
		encode_ring(out, ring);
	return NULL;
}

/* The label that an unlabelled task's user took on last, or NULL. */
const struct citadel_label *citadel_last_label(void)
{
	const struct hint *hint;

	guard(spinlock)(&rings_lock);
	hint = find_hint();
	return !citadel_current_label() && uid_eq(hint->user, current_euid()) ? hint->label : NULL;
}

u64 citadel_refusal_count(void)
{
	return READ_ONCE(refusal_count);
}
