/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Questions for the monitor, and the reservations that answer them
 */

#ifndef _SECURITY_CITADEL_STATE_QUESTION_H
#define _SECURITY_CITADEL_STATE_QUESTION_H

#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/in6.h>
#include <linux/string.h>
#include <linux/uidgid_types.h>

#include "limits.h"
#include "state/label.h"
#include "wire/messages.h"

struct dentry;
struct file;
struct group_info;
struct vfsmount;

/* Operations, as members of a set. */
#define CITADEL_READ	BIT(CITADEL_OPERATION_READ)
#define CITADEL_WRITE	BIT(CITADEL_OPERATION_WRITE)
#define CITADEL_LOOKUP	BIT(CITADEL_OPERATION_LOOKUP)
#define CITADEL_CREATE	BIT(CITADEL_OPERATION_CREATE)
#define CITADEL_HOLD	BIT(CITADEL_OPERATION_HOLD)
#define CITADEL_RW	(CITADEL_READ | CITADEL_WRITE)

/**
 * struct citadel_subject - All that a policy can know about a process when it judges a flow
 * @label: its label
 * @program: the id of the named program that it runs, or 0
 * @groups: a keyed hash of its supplementary groups
 * @uid: its effective user
 * @gid: its effective group
 * @token: the number of the token that it presented, or 0
 * @frozen: it has given up all privileges
 */
struct citadel_subject {
	const struct citadel_label *label;
	u64 program;
	u64 groups;
	kuid_t uid;
	kgid_t gid;
	u32 token;
	u32 frozen;
};

/**
 * struct citadel_destination - Where an object is, for releases and endorsements
 * @named_files: the ids of the named trees that it is in, or named sockets that it is
 * @address: for a connection that it makes, the peer's; IPv4 is mapped into IPv6
 * @port: the peer's port, or for CITADEL_DESTINATION_ACCEPT the local one
 * @kind: an enum citadel_destination_kind
 * @output: 0, or which of the subject's outputs the object also is: see state/output.h
 *
 * What a kind does not use is zero.
 */
struct citadel_destination {
	union {
		__le64 named_files[CITADEL_MAX_MATCHES];
		struct in6_addr address;
	};
	u32 port;
	u16 kind;
	u16 output;
};

/**
 * struct citadel_question - May this subject do this to this object?
 * @subject: the process
 * @object: the object's label
 * @dest: where the object is
 * @operation: an enum citadel_operation
 *
 * It is a plain value, and holds no reference. It has no padding, since it is
 * hashed and compared whole.
 */
struct citadel_question {
	struct citadel_subject subject;
	const struct citadel_label *object;
	struct citadel_destination dest;
	u64 operation;
};

static_assert(sizeof(struct citadel_question) == 12 * sizeof(u64), "check for padding");

/**
 * struct citadel_reservation - The monitor's decision on a question, as the kernel keeps it
 * @verdict: the decision
 * @report: only permissive mode allows it, and the log is to name the object
 * @label: after TAINT, the subject's next label; after an allowed CREATE, the new object's
 * @epoch: it holds while this is citadel_epoch()
 */
struct citadel_reservation {
	enum citadel_verdict verdict;
	bool report;
	const struct citadel_label *label;
	unsigned long epoch;
};

/* What becomes of a use that the policy does not allow. */
enum citadel_manner {
	/* It taints the task if a grant says so, and is else refused and recorded. */
	CITADEL_PLAIN,
	/* It is only refused. Tools sweep over such objects. */
	CITADEL_QUIET,
	/* It carries only a few bits, and goes ahead at a low rate: see decide/meter.c. */
	CITADEL_METERED,
} __packed;

/**
 * struct citadel_object - What a hook knows of the other end of a flow
 * @label: its label
 * @dest: where it is
 * @dentry: its path for the record of a refusal, or NULL
 * @mnt: the mount of that path, or NULL if any will do
 * @name: what to call it if it has no path
 * @manner: what becomes of a use that is not allowed
 * @peer: it is a connection's peer, and more is likely to be sent
 * @found: set if it is the content of an open file, which the task may remember
 * @found.renames: the value of rename_lock before @dest was found
 * @found.epoch: the epoch before @dest was found
 * @found.file: the open file
 *
 * It lives on the hook's stack, and borrows all that it points to.
 */
struct citadel_object {
	const struct citadel_label *label;
	struct citadel_destination dest;
	struct dentry *dentry;
	struct vfsmount *mnt;
	const char *name;
	enum citadel_manner manner;
	bool peer;
	struct {
		unsigned int renames;
		unsigned long epoch;
		const struct file *file;
	} found;
};

/* Room for the groups of a subject that is to be encoded. */
struct citadel_groups {
	__le32 ids[CITADEL_MAX_GROUPS];
};

void citadel_subject_to_pb(struct citadel_pb_subject *pb, struct citadel_groups *room,
			   const struct citadel_subject *subject, const struct group_info *groups);
void citadel_account_to_pb(struct citadel_pb_subject *pb, kuid_t account);
void citadel_question_to_pb(struct citadel_pb_question *pb, struct citadel_groups *room,
			    const struct citadel_question *question,
			    const struct group_info *groups);

static inline struct citadel_bytes citadel_text(const char *text)
{
	return (struct citadel_bytes){ (const u8 *)text, text ? strlen(text) : 0 };
}

static inline unsigned long citadel_operations(bool read, bool write)
{
	return (read ? CITADEL_READ : 0) | (write ? CITADEL_WRITE : 0);
}

#endif /* _SECURITY_CITADEL_STATE_QUESTION_H */
