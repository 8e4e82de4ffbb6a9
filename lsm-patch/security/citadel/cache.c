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
#include <linux/random.h>
#include <linux/slab.h>

#include "cache.h"

struct ruling {
	struct hlist_node node;
	struct citadel_question question;
	struct citadel_answer answer;
	struct rcu_head rcu;
};

static DEFINE_MUTEX(cache_lock);
struct hlist_head citadel_pairs[1 << CITADEL_CACHE_HASH_BITS];
static struct hlist_head rulings[1 << CITADEL_CACHE_HASH_BITS];
/* Drawn when the first ruling is added. */
static u64 seed __read_mostly;

/* A question is taken as three times four words. Loops would double the cost of a hit. */
static_assert(sizeof(struct citadel_question) == 3 * sizeof(u64[4]));

static __always_inline u64 mix(u64 hash, u64 word)
{
	return rol64((hash ^ word) * GOLDEN_RATIO_64, 29);
}

static __always_inline u64 mix_four(u64 hash, const u64 *words)
{
	return mix(mix(mix(mix(hash, words[0]), words[1]), words[2]), words[3]);
}

static __always_inline bool same_four(const u64 *a, const u64 *b)
{
	return a[0] == b[0] && a[1] == b[1] && a[2] == b[2] && a[3] == b[3];
}

/* Buckets are short whatever the hash; the seed keeps evictions from being aimed. */
static __always_inline struct hlist_head *ruling_bucket(const struct citadel_question *question)
{
	const u64 *words = (const u64 *)question;
	u64 hash = mix_four(mix_four(mix_four(READ_ONCE(seed), words), words + 4), words + 8);

	return &rulings[hash_64(hash, CITADEL_CACHE_HASH_BITS)];
}

static bool is_same(const struct citadel_question *one, const struct citadel_question *other)
{
	const u64 *a = (const u64 *)one, *b = (const u64 *)other;

	return same_four(a, b) && same_four(a + 4, b + 4) && same_four(a + 8, b + 8);
}

/* Leaves out what the flow rule allows. Any context; writes only to @answer. */
bool citadel_find_ruling(const struct citadel_question *question, struct citadel_answer *answer)
{
	const struct ruling *ruling;

	guard(rcu)();
	hlist_for_each_entry_rcu(ruling, ruling_bucket(question), node) {
		if (ruling->answer.era == citadel_era() && is_same(&ruling->question, question)) {
			*answer = ruling->answer;
			return true;
		}
	}
	return false;
}

/* Any context; takes no lock and writes only to @answer. */
bool citadel_cache_find(const struct citadel_question *question, struct citadel_answer *answer)
{
	const struct citadel_label *label = question->subject.label;
	unsigned long era = citadel_era();

	if (label == question->object ||
	    citadel_pair_allows(label, question->object) & BIT(question->operation)) {
		*answer = (struct citadel_answer){ CITADEL_VERDICT_ALLOW, label, era };
		return true;
	}
	return citadel_find_ruling(question, answer);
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

static void add_ruling(const struct citadel_question *question,
		       const struct citadel_answer *answer)
{
	struct hlist_head *bucket = ruling_bucket(question);
	struct ruling *ruling = kmalloc(sizeof(*ruling), GFP_KERNEL);
	struct hlist_node *next;
	int depth = 0;

	if (!ruling)
		return;
	ruling->question = *question;
	ruling->answer = *answer;
	hlist_add_head_rcu(&ruling->node, bucket);

	hlist_for_each_entry_safe(ruling, next, bucket, node) {
		if (ruling->answer.era != citadel_era() || ++depth > CITADEL_CACHE_DEPTH) {
			hlist_del_rcu(&ruling->node);
			kfree_rcu(ruling, rcu);
		}
	}
}

/* If memory is short, the question will just be asked again. */
void citadel_cache_add(const struct citadel_question *question,
		       const struct citadel_answer *answer, unsigned long unconditional)
{
	const struct citadel_label *subject = question->subject.label;
	struct citadel_answer known;

	guard(mutex)(&cache_lock);
	if (!seed)
		WRITE_ONCE(seed, get_random_u64());
	if (unconditional && !citadel_pair_allows(subject, question->object))
		add_pair(subject, question->object, unconditional);
	if (!citadel_cache_find(question, &known))
		add_ruling(question, answer);
}

unsigned int citadel_cache_count(void)
{
	const struct ruling *ruling;
	unsigned int count = 0;

	guard(mutex)(&cache_lock);
	for (int i = 0; i < ARRAY_SIZE(rulings); i++) {
		count += hlist_count_nodes(&citadel_pairs[i]);
		hlist_for_each_entry(ruling, &rulings[i], node)
			count += ruling->answer.era == citadel_era();
	}
	return count;
}
