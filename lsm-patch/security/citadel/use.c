// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Judging the use of an inode or an open file
 *
 * This is the slow path of the file system hooks. It turns a mark into a label,
 * and finds the object's place.
 */

#include <linux/magic.h>

#include "anchor.h"
#include "defer.h"
#include "device.h"
#include "file.h"
#include "output.h"
#include "proc.h"
#include "use.h"

static void find_place(const struct citadel_use *use, unsigned long operations,
		       struct citadel_object *object)
{
	/* Reading another label's open file takes more than a ruling: see descriptor.c. */
	if (use->content && use->file && !use->placeless &&
	    !(operations & CITADEL_READ &&
	      READ_ONCE(citadel_file(use->file)->label) != citadel_current_label())) {
		object->found.file = use->file;
		object->found.era = citadel_era();
		/* Pairs with end_era(), so that the anchors are no older than the era. */
		smp_rmb();
		object->found.renames = raw_seqcount_begin(&rename_lock.seqcount);
	}

	object->place.output = citadel_inode_is_output(use->inode);
	if (!use->dentry || use->inode->i_sb->s_flags & SB_NOUSER ||
	    (operations & CITADEL_WRITE && use->content &&
	     citadel_has_other_names(use->inode, use->dentry)))
		return;
	object->place.kind = CITADEL_PLACE_DIRECTORY;
	citadel_find_trees(use->dentry, &object->place);
}

/*
 * Overlayfs is using one of its layers, and its own inode has been judged. That
 * leaves only labelled data, which the layer may have been given behind its back.
 */
static unsigned long left_for_layer(const struct citadel_use *use,
				    const struct citadel_label *label, unsigned long operations)
{
	if (!label)
		return 0;
	return use->content ? operations : operations & ~(CITADEL_WRITE | CITADEL_CREATE);
}

static int check_labelled(const struct citadel_use *use, const struct citadel_label *label,
			  unsigned long operations)
{
	struct citadel_object object = {
		.label = label,
		.dentry = use->dentry,
		.mnt = use->mnt,
		.manner = use->manner,
	};

	switch (citadel_is_mark(label) ? label - citadel_marks : CITADEL_MARKS) {
	case CITADEL_MARK_CHANGING:
		return citadel_defer_briefly();
	case CITADEL_MARK_DAMAGED:
		return citadel_refuse(&object, -EACCES, "its security.citadel xattr is damaged");
	case CITADEL_MARK_PROCESS:
		return citadel_check_proc(use, operations);
	case CITADEL_MARK_ANONYMOUS:
		object.label = use->file ? READ_ONCE(citadel_file(use->file)->label) : NULL;
		break;
	case CITADEL_MARK_REMOTE:
		object.label = NULL;
		object.place.output = citadel_inode_is_output(use->inode);
		operations |= CITADEL_WRITE;
		break;
	case CITADEL_MARK_DEVICE:
		if (use->content) {
			operations = citadel_describe_device(use->inode, use->file, &object,
							     operations);
			break;
		}
		object.label = NULL;
		fallthrough;
	default:
		if (citadel_is_stacked())
			operations = left_for_layer(use, object.label, operations);
		if (!citadel_rule_allows(citadel_acting_space()->label, object.label, operations))
			find_place(use, operations, &object);
		break;
	}

	if (use->placeless)
		object.place = (struct citadel_place){};
	return citadel_check(&object, operations);
}

/* Returns as citadel_check() does. May sleep, unless @use has a file. */
int citadel_check_use(const struct citadel_use *use, unsigned long operations)
{
	const struct citadel_label *label = citadel_read_label(use->inode, use->dentry);
	struct citadel_use named;
	int err;

	if (IS_ERR(label))
		return PTR_ERR(label);
	/* Citadel meets secret names, in trees and in links, and must not send them out. */
	if (citadel_task(current)->internal)
		return label == CITADEL_MARK(REMOTE) ? -EREMOTE : 0;
	if (use->dentry)
		return check_labelled(use, label, operations);

	named = *use;
	named.dentry = d_find_any_alias(use->inode);
	err = check_labelled(&named, label, operations);
	dput(named.dentry);
	return err;
}

int citadel_check_file_use(const struct file *file, unsigned long operations, bool content)
{
	struct citadel_use use = citadel_file_use(file);
	struct inode *inode = use.inode;

	/* The socket hooks judge what passes through a socket. */
	if (content && S_ISSOCK(inode->i_mode))
		return 0;
	/* A pidfd is opened for reading and writing, but nothing passes through it. */
	if (content && inode->i_sb->s_magic == PID_FS_MAGIC)
		return 0;
	if (citadel_inode_label(inode) == CITADEL_MARK(ANONYMOUS) &&
	    citadel_rule_allows(citadel_acting_space()->label,
				READ_ONCE(citadel_file(file)->label), operations))
		return 0;

	use.content = content;
	return citadel_check_use(&use, operations);
}

int citadel_check_dentry_use(struct dentry *dentry, struct vfsmount *mnt, unsigned long operations)
{
	return citadel_check_use(&(struct citadel_use){
		.inode = d_inode(dentry),
		.dentry = dentry,
		.mnt = mnt,
	}, operations);
}

int citadel_refuse_dentry(struct dentry *dentry, int err, const char *reason)
{
	return citadel_refuse(&(struct citadel_object){
		.label = citadel_inode_label(d_inode(dentry)),
		.dentry = dentry,
	}, err, reason);
}
