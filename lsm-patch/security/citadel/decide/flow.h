/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Deciding whether data may flow
 *
 * A hook only says which flow an operation is. It first tries citadel_allows(),
 * which settles nearly everything, and else describes the object for
 * citadel_check().
 */

#ifndef _SECURITY_CITADEL_DECIDE_FLOW_H
#define _SECURITY_CITADEL_DECIDE_FLOW_H

#include "decide/cache.h"
#include "state/task.h"

/**
 * struct citadel_plan - What the checks of a batch of flows have found, in place of acting on it
 * @questions: those that have no reservation yet
 * @count: how many there are
 * @taints: the last check needs an automatic grant
 *
 * The task that is reserving owns it, and points its &citadel_task.plan at it.
 */
struct citadel_plan {
	struct citadel_question questions[CITADEL_MAX_IN_FLIGHT];
	unsigned int count;
	bool taints;
};

/* Whether the flow rule is known to allow all of @operations. Any context. */
static inline bool citadel_rule_allows(const struct citadel_label *subject,
				       const struct citadel_label *object, unsigned long operations)
{
	return likely(subject == object) ||
	       !(operations & ~citadel_pair_allows(subject, object));
}

static inline bool citadel_allows(const struct citadel_label *object, unsigned long operations)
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

/* The current label, or NULL if that is known to have no secrecy tag. Any context. */
static inline const struct citadel_label *citadel_secret_label(void)
{
	return citadel_allows(NULL, CITADEL_WRITE) ? NULL : citadel_current_label();
}

/* Whether @label is known to have every secrecy tag of @other. Any context. */
static inline bool citadel_covers(const struct citadel_label *label,
				  const struct citadel_label *other)
{
	return !other || citadel_rule_allows(label, other, CITADEL_LOOKUP);
}

int citadel_check(const struct citadel_object *object, unsigned long operations);
int citadel_check_named(const struct citadel_label *label, const char *name,
			unsigned long operations);
int citadel_meter_label(const struct citadel_label *label, const char *name);
int citadel_check_holds(const struct citadel_label *directory, const struct citadel_label *file);
const struct citadel_label *citadel_raise(const struct citadel_label *label,
					  const struct citadel_label *floor);
int citadel_refuse(const struct citadel_object *object, int err, const char *reason);
void citadel_learn_pair(const struct citadel_label *one, const struct citadel_label *other);

/* For an object that has a label and no destination. */
static inline int citadel_check_label(const struct citadel_label *label, const char *name,
				      unsigned long operations)
{
	return citadel_allows(label, operations) ? 0 :
		citadel_check_named(label, name, operations);
}

#endif /* _SECURITY_CITADEL_DECIDE_FLOW_H */
