// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Labels
 */

#include <linux/cleanup.h>
#include <linux/err.h>
#include <linux/hashtable.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <linux/unaligned.h>

#include "limits.h"
#include "state/label.h"

#define XATTR_VERSION	1

const struct citadel_label citadel_marks[CITADEL_MARKS];

static DEFINE_SPINLOCK(labels_lock);
static DEFINE_HASHTABLE(labels, CITADEL_LABEL_HASH_BITS);
static unsigned int label_count;

/* Ids are random, so any part of one will do. */
static u32 hash_id(const u8 *id)
{
	return get_unaligned((const u32 *)id);
}

static const struct citadel_label *find(const u8 *id)
{
	struct citadel_label *label;

	guard(rcu)();
	hash_for_each_possible_rcu(labels, label, node, hash_id(id))
		if (!memcmp(label->id, id, CITADEL_LABEL_ID))
			return label;
	return NULL;
}

static const struct citadel_label *intern(const u8 *id, unsigned int limit)
{
	const struct citadel_label *found = find(id);

	if (found)
		return found;

	struct citadel_label *label __free(kfree) = kmalloc(sizeof(*label), GFP_NOFS);

	if (!label)
		return ERR_PTR(-ENOMEM);
	memcpy(label->id, id, CITADEL_LABEL_ID);

	guard(spinlock)(&labels_lock);
	found = find(id);
	if (found)
		return found;
	if (label_count >= limit)
		return ERR_PTR(-ENOSPC);
	WRITE_ONCE(label_count, label_count + 1);
	hash_add_rcu(labels, &label->node, hash_id(id));
	return_ptr(label);
}

/* Returns the label that the monitor named, or an ERR_PTR(). May sleep. */
const struct citadel_label *citadel_label_from_id(struct citadel_bytes id)
{
	if (!id.len)
		return NULL;
	if (id.len != CITADEL_LABEL_ID)
		return ERR_PTR(-EBADMSG);
	return intern(id.data, CITADEL_MAX_LABELS);
}

/* Returns a label, the DAMAGED mark or an ERR_PTR(). May sleep. */
const struct citadel_label *citadel_label_from_xattr(const void *value, size_t size)
{
	const struct citadel_xattr *xattr = value;

	if (size != sizeof(*xattr) || xattr->version != XATTR_VERSION)
		return CITADEL_MARK(DAMAGED);
	return intern(xattr->id, CITADEL_MAX_DISK_LABELS);
}

struct citadel_xattr citadel_label_to_xattr(const struct citadel_label *label)
{
	struct citadel_xattr xattr = { .version = XATTR_VERSION };

	memcpy(xattr.id, label->id, CITADEL_LABEL_ID);
	return xattr;
}

unsigned int citadel_label_count(void)
{
	return READ_ONCE(label_count);
}
