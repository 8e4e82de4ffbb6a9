// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Judging the use of an inode or an open file
 *
 * This is the slow path of the file system hooks. It turns a mark into a label,
 * and finds the object's destination.
 */

#include <linux/magic.h>
#include <linux/net.h>

#include "decide/defer.h"
#include "decide/file.h"
#include "state/device.h"
#include "state/file.h"
#include "state/named_file.h"
#include "state/output.h"

/**
 * citadel_read_label() - Get an inode's label, reading its xattr the first time
 * @inode: the inode
 * @dentry: one of its names, or NULL
 *
 * Context: May sleep, unless the inode has been opened.
 * Return: a label, a mark other than UNREAD, or an ERR_PTR().
 */
const struct citadel_label *citadel_read_label(struct inode *inode, struct dentry *dentry)
{
	const struct citadel_label *label = citadel_inode_label(inode);

	if (likely(label != CITADEL_MARK(UNREAD)))
		return label;
	label = citadel_read_xattr(inode, dentry);
	if (!IS_ERR(label))
		label = citadel_raise(label, citadel_floor(inode->i_sb));
	if (IS_ERR(label))
		return label;
	cmpxchg(&citadel_inode(inode)->label, CITADEL_MARK(UNREAD), label);
	return citadel_inode_label(inode);
}

static void find_destination(const struct citadel_use *use, unsigned long operations,
			     struct citadel_object *object)
{
	/* Reading another label's open file may take a private copy, so it is not remembered. */
	if (use->content && use->file && !use->no_destination &&
	    !(operations & CITADEL_READ &&
	      READ_ONCE(citadel_file(use->file)->label) != citadel_current_label())) {
		object->found.file = use->file;
		object->found.epoch = citadel_epoch();
		/* Pairs with end_epoch(), so that the named files are no older than the epoch. */
		smp_rmb();
		object->found.renames = raw_seqcount_begin(&rename_lock.seqcount);
	}

	object->dest.output = citadel_inode_output(use->inode);
	/* Any user can see the times and mode of a terminal's node. */
	if (!use->content &&
	    u16_get_bits(object->dest.output, CITADEL_OUTPUT_KIND) == CITADEL_OUTPUT_TERMINAL)
		u16p_replace_bits(&object->dest.output, CITADEL_OUTPUT_DEVICE, CITADEL_OUTPUT_KIND);
	if (!use->dentry || use->inode->i_sb->s_flags & SB_NOUSER ||
	    (operations & CITADEL_WRITE && use->content &&
	     citadel_has_other_names(use->inode, use->dentry)))
		return;
	object->dest.kind = CITADEL_DESTINATION_DIRECTORY;
	citadel_find_trees(use->dentry, &object->dest);
}

/*
 * Overlayfs is using one of its layers, and its own inode has been judged. That
 * leaves only labelled data, which the layer may have been given behind its back.
 * And an overlay with a floor was judged as more secret than its layers may be.
 */
static unsigned long left_for_layer(const struct citadel_use *use,
				    const struct citadel_label *label, unsigned long operations)
{
	if (!citadel_covers(label, citadel_cred(current_cred())->floor) && !IS_WHITEOUT(use->inode))
		return label ? operations : operations & (CITADEL_WRITE | CITADEL_CREATE);
	if (!label)
		return 0;
	return use->content ? operations : operations & ~(CITADEL_WRITE | CITADEL_CREATE);
}

/*
 * Describes a device that is being opened, or used through @file. Returns what
 * @operations amount to.
 */
static unsigned long describe_device(struct inode *inode, const struct file *file,
				     struct citadel_object *object, unsigned long operations)
{
	struct tty_struct *tty = file ? citadel_file_tty(file) : NULL;

	if (tty) {
		object->label = citadel_terminal_label(file, tty);
		object->dest.output = citadel_tty_output(tty);
		return operations;
	}

	object->label = NULL;
	object->dest.output = citadel_inode_output(inode);
	operations &= ~citadel_harmless_operations(inode);
	/* There is no telling what else a device makes of being opened or read. */
	return operations ? operations | CITADEL_WRITE : 0;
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
		object.dest.output = citadel_inode_output(use->inode);
		operations |= CITADEL_WRITE;
		break;
	case CITADEL_MARK_DEVICE:
		if (use->content) {
			operations = describe_device(use->inode, use->file, &object, operations);
			break;
		}
		object.label = NULL;
		fallthrough;
	default:
		if (use->inode->i_sb->s_magic == PROC_SUPER_MAGIC && !object.label)
			object.label = citadel_setting_label(use);
		if (citadel_is_stacked())
			operations = left_for_layer(use, object.label, operations);
		if (!citadel_rule_allows(citadel_acting_domain()->label, object.label, operations))
			find_destination(use, operations, &object);
		break;
	}

	if (use->no_destination)
		object.dest = (struct citadel_destination){};
	return citadel_check(&object, operations);
}

/**
 * citadel_check_use() - Decide whether the current task may use an inode
 * @use: what is known of it
 * @operations: all that the use amounts to
 *
 * Context: May sleep, unless @use has a file.
 * Return: as citadel_check() does, or an error from reading the label.
 */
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
	    citadel_rule_allows(citadel_acting_domain()->label,
				READ_ONCE(citadel_file(file)->label), operations))
		return 0;

	use.content = content;
	return citadel_check_use(&use, operations);
}

/* For what works only because less secret processes notice it. */
int citadel_meter_file(const struct file *file, unsigned long operations)
{
	struct citadel_use use = citadel_file_use(file);

	use.manner = CITADEL_METERED;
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

/*
 * @file is the one in the mapping, which for an overlay is in one of its layers.
 * There is no fast path, since it may be a proposed label that is to be judged.
 */
int citadel_check_mapping(struct file *file, unsigned long operations)
{
	const struct path *path = file_user_path(file);
	int err;

	if (likely(!(file->f_mode & FMODE_BACKING)))
		return citadel_check_file_use(file, operations, !sock_from_file(file));

	err = citadel_check_use(&(struct citadel_use){
		.inode = d_inode(path->dentry),
		.dentry = path->dentry,
		.mnt = path->mnt,
		.content = true,
	}, operations);
	if (err || !citadel_inode_label(file_inode(file)))
		return err;
	return citadel_check_file_use(file, operations, true);
}
