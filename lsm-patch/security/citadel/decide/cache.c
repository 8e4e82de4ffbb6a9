// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The reservation cache
 *
 * Two hash tables under RCU: one of pairs of labels, and one of whole questions
 * for all else, which is releases, endorsements and refusals. A full bucket
 * drops its oldest entry, and stale entries go when their bucket is next added
 * to. Nothing changes once it is cached.
 */

#include <linux/mutex.h>
#include <linux/once.h>
#include <linux/random.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "decide/cache.h"
#include "upcalls.h"

struct entry {
	struct hlist_node node;
	struct citadel_question question;
	struct citadel_reservation reservation;
	struct rcu_head rcu;
};

static DEFINE_MUTEX(cache_lock);
struct hlist_head citadel_pairs[1 << CITADEL_CACHE_HASH_BITS];
static struct hlist_head entries[1 << CITADEL_CACHE_HASH_BITS];

/*
 * Buckets are short whatever the hash, and this keeps evictions from being aimed. It is
 * drawn for the first entry, since by then the link has waited for the kernel's randomness.
 */
static hsiphash_key_t key __read_mostly;

static struct hlist_head *entry_bucket(const struct citadel_question *question)
{
	return &entries[hsiphash(question, sizeof(*question), &key) % ARRAY_SIZE(entries)];
}

/* Leaves out what the flow rule allows. Any context; writes only to @reservation. */
bool citadel_cache_find_whole(const struct citadel_question *question,
			      struct citadel_reservation *reservation)
{
	const struct entry *entry;

	guard(rcu)();
	hlist_for_each_entry_rcu(entry, entry_bucket(question), node) {
		if (entry->reservation.epoch == citadel_epoch() &&
		    !memcmp(&entry->question, question, sizeof(*question))) {
			*reservation = entry->reservation;
			return true;
		}
	}
	return false;
}

/**
 * citadel_cache_find() - Look for a reservation that answers a question
 * @question: the question
 * @reservation: gets a copy of the reservation
 *
 * Context: Any. It takes no lock, and writes only to @reservation.
 * Return: whether there is one in this epoch.
 */
bool citadel_cache_find(const struct citadel_question *question,
			struct citadel_reservation *reservation)
{
	const struct citadel_label *label = question->subject.label;
	unsigned long epoch = citadel_epoch();

	if (label == question->object ||
	    citadel_pair_allows(label, question->object) & BIT(question->operation)) {
		*reservation = (struct citadel_reservation){
			.verdict = CITADEL_VERDICT_ALLOW,
			.label = label,
			.epoch = epoch,
		};
		return true;
	}
	return citadel_cache_find_whole(question, reservation);
}

static void add_pair(const struct citadel_label *subject, const struct citadel_label *object,
		     unsigned long operations)
{
	struct hlist_head *bucket = citadel_pair_bucket(subject, object);
	struct citadel_pair *pair = kmalloc(sizeof(*pair), GFP_KERNEL);
	struct hlist_node *next;
	int depth = 0;

	if (!pair)
		return;
	pair->subject = subject;
	pair->object = object;
	pair->operations = operations;
	hlist_add_head_rcu(&pair->node, bucket);

	hlist_for_each_entry_safe(pair, next, bucket, node) {
		if (++depth > CITADEL_CACHE_DEPTH) {
			hlist_del_rcu(&pair->node);
			kfree_rcu(pair, rcu);
		}
	}
}

static void add_entry(const struct citadel_question *question,
		      const struct citadel_reservation *reservation)
{
	struct hlist_head *bucket = entry_bucket(question);
	struct entry *entry = kmalloc(sizeof(*entry), GFP_KERNEL);
	struct hlist_node *next;
	int depth = 0;

	if (!entry)
		return;
	entry->question = *question;
	entry->reservation = *reservation;
	hlist_add_head_rcu(&entry->node, bucket);

	hlist_for_each_entry_safe(entry, next, bucket, node) {
		if (entry->reservation.epoch != citadel_epoch() || ++depth > CITADEL_CACHE_DEPTH) {
			hlist_del_rcu(&entry->node);
			kfree_rcu(entry, rcu);
		}
	}
}

/**
 * citadel_cache_add() - Keep the monitor's answer to a question
 * @question: the question
 * @reservation: the answer
 * @unconditional: the operations that the flow rule allows between the two labels
 *
 * If memory is short, the question will just be asked again.
 *
 * Context: May sleep. Takes cache_lock, inside the link's queue_lock.
 */
void citadel_cache_add(const struct citadel_question *question,
		       const struct citadel_reservation *reservation, unsigned long unconditional)
{
	const struct citadel_label *subject = question->subject.label;
	struct citadel_reservation known;

	guard(mutex)(&cache_lock);
	get_random_sleepable_once(&key, sizeof(key));
	if (unconditional && !citadel_pair_allows(subject, question->object))
		add_pair(subject, question->object, unconditional);
	if (!citadel_cache_find(question, &known))
		add_entry(question, reservation);
}

unsigned int citadel_cache_count(void)
{
	const struct entry *entry;
	unsigned int count = 0;

	guard(mutex)(&cache_lock);
	for (int i = 0; i < ARRAY_SIZE(entries); i++) {
		count += hlist_count_nodes(&citadel_pairs[i]);
		hlist_for_each_entry(entry, &entries[i], node)
			count += entry->reservation.epoch == citadel_epoch();
	}
	return count;
}
