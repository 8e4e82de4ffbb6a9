/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Labels
 */

#ifndef _SECURITY_CITADEL_STATE_LABEL_H
#define _SECURITY_CITADEL_STATE_LABEL_H

#include <linux/list.h>

#include "wire/codec.h"

#define CITADEL_LABEL_ID	16

/**
 * struct citadel_label - A set of tags, known only by its id
 * @node: in the table of labels, which is read under RCU and added to under labels_lock
 * @id: the monitor's name for it. Only the monitor knows which tags that stands for
 *
 * There is one struct for each id and it is never freed, so labels are compared by
 * address and nobody holds a reference. The empty label is NULL.
 */
struct citadel_label {
	struct hlist_node node;
	u8 id[CITADEL_LABEL_ID];
};

/*
 * A mark stands in for the label of an object that takes more than a comparison
 * to judge. No process has one, so it always leads off the fast path.
 */
enum citadel_mark {
	CITADEL_MARK_UNREAD,	/* nobody has looked yet */
	CITADEL_MARK_CHANGING,	/* being relabelled */
	CITADEL_MARK_DAMAGED,	/* the xattr makes no sense */
	CITADEL_MARK_REMOTE,	/* on a file system that counts as the network */
	CITADEL_MARK_DEVICE,	/* a device node */
	CITADEL_MARK_ANONYMOUS,	/* an inode that many files share, each with a label */
	CITADEL_MARK_PROCESS,	/* in /proc/PID, with that process's label */
	CITADEL_MARKS,
};

extern const struct citadel_label citadel_marks[CITADEL_MARKS];

#define CITADEL_MARK(name)	(&citadel_marks[CITADEL_MARK_##name])

static inline bool citadel_is_mark(const struct citadel_label *label)
{
	return (unsigned long)label - (unsigned long)citadel_marks < sizeof(citadel_marks);
}

/* The value of security.citadel. A file with the empty label has none. */
struct citadel_xattr {
	u8 version;
	u8 id[CITADEL_LABEL_ID];
};

static inline struct citadel_bytes citadel_label_id(const struct citadel_label *label)
{
	if (!label || citadel_is_mark(label))
		return (struct citadel_bytes){};
	return (struct citadel_bytes){ label->id, CITADEL_LABEL_ID };
}

const struct citadel_label *citadel_label_from_id(struct citadel_bytes id);
const struct citadel_label *citadel_label_from_xattr(const void *value, size_t size);
struct citadel_xattr citadel_label_to_xattr(const struct citadel_label *label);
unsigned int citadel_label_count(void);

#endif /* _SECURITY_CITADEL_STATE_LABEL_H */
