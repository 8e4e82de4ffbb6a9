/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Deciding whether data may flow
 *
 * A hook only says which flow an operation is. It first tries citadel_allows(),
 * which settles nearly everything, and else describes the object for
 * citadel_check().
 */

#ifndef _SECURITY_CITADEL_FLOW_H
#define _SECURITY_CITADEL_FLOW_H

#include "cache.h"
#include "task.h"

/* What becomes of a use that the policy does not allow. */
enum citadel_manner {
	/* It taints the task if a grant says so, and is else refused and recorded. */
	CITADEL_PLAIN,
	/* It is only refused. Tools sweep over such objects. */
	CITADEL_QUIET,
	/* It carries only a few bits, and goes ahead at a low rate: see meter.c. */
	CITADEL_METERED,
} __packed;

struct citadel_object {
	const struct citadel_label *label;
	struct citadel_place place;
	/* What to call it in a refusal: by its path if it has one. */
	struct dentry *dentry;
	struct vfsmount *mnt;
	const char *name;
	enum citadel_manner manner;
	/* It is a connection's peer, and more is likely to be sent. */
	bool peer;
	/* If it is the content of an open file: which, and when its place was found. */
	struct {
		unsigned int renames;
		unsigned long era;
		const struct file *file;
	} found;
};

/* Whether the flow rule is known to allow all of @operations. Any context. */
static __always_inline bool citadel_rule_allows(const struct citadel_label *subject,
						const struct citadel_label *object,
						unsigned long operations)
{
	return likely(subject == object) ||
	       !(operations & ~citadel_pair_allows(subject, object));
}

static __always_inline bool citadel_allows(const struct citadel_label *object,
					   unsigned long operations)
{
	return citadel_rule_allows(citadel_current_label(), object, operations);
}

/* Whether those with @label are known to be allowed the current task's secrets. */
static inline bool citadel_may_signal(const struct citadel_label *label)
{
	const struct citadel_label *subject = citadel_current_label();

	return !subject || citadel_rule_allows(label, subject, CITADEL_LOOKUP) ||
	       citadel_rule_allows(subject, label, CITADEL_WRITE);
}

int citadel_check(const struct citadel_object *object, unsigned long operations);
int citadel_check_named(const struct citadel_label *label, const char *name,
			unsigned long operations);
int citadel_meter_label(const struct citadel_label *label, const char *name);
int citadel_check_holds(const struct citadel_label *directory, const struct citadel_label *file);
int citadel_refuse(const struct citadel_object *object, int err, const char *reason);
void citadel_learn_pair(const struct citadel_label *one, const struct citadel_label *other);

/* For an object that has a label and no place. */
static __always_inline int citadel_check_label(const struct citadel_label *label,
					       const char *name, unsigned long operations)
{
	return citadel_allows(label, operations) ? 0 :
		citadel_check_named(label, name, operations);
}

#endif /* _SECURITY_CITADEL_FLOW_H */
