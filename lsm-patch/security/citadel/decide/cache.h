/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The reservation cache
 */

#ifndef _SECURITY_CITADEL_DECIDE_CACHE_H
#define _SECURITY_CITADEL_DECIDE_CACHE_H

#include <linux/hash.h>
#include <linux/rculist.h>

#include "link/lease.h"
#include "state/question.h"

/**
 * struct citadel_pair - What the flow rule allows between two labels
 * @node: in a bucket, which is read under RCU and changed under cache_lock
 * @subject: the label of a process
 * @object: the label of what it uses
 * @operations: those that are allowed, whoever the process is and wherever the object
 * @rcu: for freeing it
 *
 * Most flows between unequal labels need no more. No policy can change it, so it
 * outlives the epoch and hangs on the lease alone.
 */
struct citadel_pair {
	struct hlist_node node;
	const struct citadel_label *subject;
	const struct citadel_label *object;
	unsigned long operations;
	struct rcu_head rcu;
};

extern struct hlist_head citadel_pairs[1 << CITADEL_CACHE_HASH_BITS];

static inline struct hlist_head *citadel_pair_bucket(const struct citadel_label *subject,
						     const struct citadel_label *object)
{
	return &citadel_pairs[hash_long((unsigned long)subject * 9 + (unsigned long)object,
					CITADEL_CACHE_HASH_BITS)];
}

/* Returns the operations known to be allowed. Any context; writes to nothing. */
static inline unsigned long citadel_pair_allows(const struct citadel_label *subject,
						const struct citadel_label *object)
{
	const struct citadel_pair *pair;

	/* Preemptible RCU would make two calls, and so give every hook a stack frame. */
	guard(preempt)();
	hlist_for_each_entry_rcu(pair, citadel_pair_bucket(subject, object), node)
		if (likely(pair->subject == subject && pair->object == object))
			return pair->operations & READ_ONCE(citadel_lease_mask);
	return 0;
}

bool citadel_cache_find_whole(const struct citadel_question *question,
			      struct citadel_reservation *reservation);
unsigned int citadel_cache_count(void);

#endif /* _SECURITY_CITADEL_DECIDE_CACHE_H */
