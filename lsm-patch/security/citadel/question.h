/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - What the monitor is asked, and what it answers
 */

#ifndef _SECURITY_CITADEL_QUESTION_H
#define _SECURITY_CITADEL_QUESTION_H

#include <linux/bits.h>
#include <linux/in6.h>
#include <linux/string.h>
#include <linux/uidgid_types.h>

#include "label.h"
#include "limits.h"
#include "messages.h"

struct group_info;

/* Operations, as members of a set. */
#define CITADEL_READ	BIT(CITADEL_OP_READ)
#define CITADEL_WRITE	BIT(CITADEL_OP_WRITE)
#define CITADEL_LOOKUP	BIT(CITADEL_OP_LOOKUP)
#define CITADEL_CREATE	BIT(CITADEL_OP_CREATE)
#define CITADEL_HOLD	BIT(CITADEL_OP_HOLD)
#define CITADEL_RW	(CITADEL_READ | CITADEL_WRITE)

/* All that the policy can know about a process when it judges a flow. */
struct citadel_subject {
	const struct citadel_label *label;
	u64 program;
	/* A keyed hash of the supplementary groups. */
	u64 groups;
	kuid_t uid;
	kgid_t gid;
	u32 token;
	u32 frozen;
};

/* Where an object is, for releases and endorsements. What is unused is zero. */
struct citadel_place {
	union {
		__le64 anchors[CITADEL_MAX_PLACE_ANCHORS];
		struct in6_addr address;
	};
	u32 port;
	u16 kind;
	u16 output;
};

/* It has no padding, since it is hashed and compared whole. */
struct citadel_question {
	struct citadel_subject subject;
	const struct citadel_label *object;
	struct citadel_place place;
	u64 operation;
};

struct citadel_answer {
	enum citadel_verdict verdict;
	/* Only permissive mode allows it, and the log is to name the object. */
	bool report;
	/* After TAINT, the subject's. After an allowed CREATE, the new object's. */
	const struct citadel_label *label;
	/* The answer holds while this is citadel_era. */
	unsigned long era;
};

/* Room for the groups of a subject that is to be encoded. */
struct citadel_groups {
	__le32 ids[CITADEL_MAX_GROUPS];
};

void citadel_subject_to_pb(struct citadel_pb_subject *pb, struct citadel_groups *room,
			   const struct citadel_subject *subject,
			   const struct group_info *groups);
void citadel_account_to_pb(struct citadel_pb_subject *pb, kuid_t account);
void citadel_question_to_pb(struct citadel_pb_question *pb, struct citadel_groups *room,
			    const struct citadel_question *question,
			    const struct group_info *groups);

static inline struct citadel_bytes citadel_text(const char *text)
{
	return (struct citadel_bytes){ (const u8 *)text, text ? strlen(text) : 0 };
}

#endif /* _SECURITY_CITADEL_QUESTION_H */
