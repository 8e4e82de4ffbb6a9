// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for names and metadata
 *
 * A directory's names are its data, so making, renaming or removing one writes
 * to it. The VFS asks inode_permission for that before each of them.
 */

#include <linux/xattr.h>

#include "change/file.h"
#include "decide/defer.h"
#include "decide/file.h"
#include "hooks/hooks.h"
#include "link/audit.h"
#include "link/lease.h"
#include "link/link.h"
#include "state/named_file.h"

static unsigned long permission_operations(const struct inode *inode, int mask)
{
	unsigned long operations = citadel_operations(mask & MAY_READ, mask & MAY_WRITE);

	if (!S_ISDIR(inode->i_mode))
		return mask & MAY_EXEC ? operations | CITADEL_READ : operations;
	if (mask & MAY_EXEC)
		operations |= CITADEL_LOOKUP;
	return mask & MAY_WRITE ? operations | CITADEL_CREATE : operations;
}

/* Overlayfs must not put labelled data in a layer that would lose the label. */
static int check_layer(struct inode *dir)
{
	struct dentry *dentry;
	bool ok;

	if (!citadel_new_label(dir))
		return 0;
	dentry = d_find_any_alias(dir);
	ok = dentry && citadel_can_keep_label(dentry);
	dput(dentry);
	return ok ? 0 : -EACCES;
}

static noinline int check_permission(struct inode *inode, int mask)
{
	const struct citadel_label *label = citadel_inode_label(inode);
	unsigned long operations = permission_operations(inode, mask);
	int err;

	/* Opening is judged by file_open, and connecting by the socket's own label. */
	if (mask & MAY_OPEN || S_ISSOCK(inode->i_mode))
		return 0;

	if (mask & MAY_WRITE && S_ISDIR(inode->i_mode) && citadel_is_stacked()) {
		err = mask & MAY_NOT_BLOCK ? -ECHILD : check_layer(inode);
		if (err)
			return err;
	}
	if (citadel_allows(label, operations) ||
	    (label == CITADEL_MARK(REMOTE) && !citadel_acting_domain()->label &&
	     !citadel_task(current)->internal))
		return 0;
	if (mask & MAY_NOT_BLOCK)
		return -ECHILD;

	return citadel_check_use(&(struct citadel_use){
		.inode = inode,
		.content = !S_ISDIR(inode->i_mode),
	}, operations);
}

/* Called for each component of each path. */
static int hook_inode_permission(struct inode *inode, int mask)
{
	const struct citadel_label *label = citadel_inode_label(inode);

	if (likely(label == citadel_current_label() && !(mask & MAY_WRITE)) || mask & MAY_OPEN)
		return 0;
	if ((mask & ~MAY_NOT_BLOCK) == MAY_EXEC && S_ISDIR(inode->i_mode) &&
	    citadel_allows(label, CITADEL_LOOKUP))
		return 0;
	return check_permission(inode, mask);
}

static int hook_inode_follow_link(struct dentry *dentry, struct inode *inode, bool rcu)
{
	if (citadel_allows(citadel_inode_label(inode), CITADEL_LOOKUP))
		return 0;
	return rcu ? -ECHILD : citadel_check_dentry_use(dentry, NULL, CITADEL_LOOKUP);
}

/* Returns the label that @inode's name and content are kept under, or an ERR_PTR(). */
static const struct citadel_label *stored_label(struct inode *inode, struct dentry *dentry)
{
	const struct citadel_label *label = citadel_read_label(inode, dentry);

	if (label == CITADEL_MARK(CHANGING))
		return ERR_PTR(citadel_defer_briefly());
	return citadel_is_mark(label) ? NULL : label;
}

/* All that is in a labelled directory is as secret as it is. Else `mv` must copy. */
static int check_holds(struct inode *dir, struct dentry *dentry)
{
	const struct citadel_label *directory = stored_label(dir, NULL), *file;

	if (IS_ERR_OR_NULL(directory) || citadel_is_stacked())
		return PTR_ERR_OR_ZERO(directory);
	file = stored_label(d_inode(dentry), dentry);
	return IS_ERR(file) ? PTR_ERR(file) : citadel_check_holds(directory, file);
}

static int check_unpinned(struct dentry *dentry)
{
	if (d_is_negative(dentry) || !citadel_is_pinned(d_inode(dentry)))
		return 0;
	return citadel_refuse_dentry(dentry, -EACCES,
		"a paths row names it, so it cannot be renamed, replaced or removed");
}

static int hook_inode_link(struct dentry *old, struct inode *dir, struct dentry *new)
{
	/* The link count is the file's own metadata. */
	return check_holds(dir, old) ?: citadel_check_metadata(old, NULL, CITADEL_WRITE);
}

static int hook_inode_unlink(struct inode *dir, struct dentry *dentry)
{
	return check_unpinned(dentry);
}

/* For RENAME_EXCHANGE it is called both ways round. */
static int hook_inode_rename(struct inode *old_dir, struct dentry *old, struct inode *new_dir,
			     struct dentry *new)
{
	return check_unpinned(old) ?: check_unpinned(new) ?: check_holds(new_dir, old);
}

static int hook_read_metadata(struct dentry *dentry)
{
	return citadel_check_metadata(dentry, NULL, CITADEL_READ);
}

static int hook_inode_getattr(const struct path *path)
{
	return citadel_check_metadata(path->dentry, path->mnt, CITADEL_READ);
}

static int hook_inode_setattr(struct mnt_idmap *idmap, struct dentry *dentry, struct iattr *attr)
{
	struct inode *inode = d_inode(dentry);
	int err;

	if (attr->ia_valid & ATTR_SIZE)
		citadel_forget_program(inode);
	err = citadel_check_metadata(dentry, NULL, CITADEL_WRITE);
	/*
	 * Runtimes chown their standard streams, and go on if one is another's /dev/null.
	 * Every chown has this flag, even one that changes no id.
	 */
	if (err == -EACCES && attr->ia_valid & ATTR_KILL_SUID && citadel_is_device(inode))
		return -EPERM;
	/* Truncating zeroes the end of the last block in place. */
	return err ?: (attr->ia_valid & ATTR_SIZE ? citadel_before_writing(inode) : 0);
}

static int hook_sb_statfs(struct dentry *dentry)
{
	return citadel_is_remote(dentry->d_sb) ? hook_read_metadata(dentry) : 0;
}

static int hook_path_notify(const struct path *path, u64 mask, unsigned int type)
{
	return citadel_check_metadata(path->dentry, path->mnt, CITADEL_READ);
}

static bool is_label_xattr(const char *name)
{
	return !strcmp(name, XATTR_NAME_CITADEL);
}

/* No capability is needed for it, and none is any help. */
static int hook_inode_xattr_skipcap(const char *name)
{
	return is_label_xattr(name);
}

static int refuse_relabel(struct dentry *dentry)
{
	if (citadel_task(current)->internal)
		return 0;
	return citadel_refuse_dentry(dentry, -EPERM,
		"security.citadel cannot be written directly: use `citadel label`");
}

/*
 * An archiver goes on without the label, and may not even warn. It can do that to
 * many files in a row, so it waits for room in the log's queue.
 */
static int refuse_restore(struct dentry *dentry)
{
	if (citadel_task(current)->internal)
		return 0;
	if (!citadel_has_event_room() && citadel_is_connected() && citadel_lease_is_live())
		return citadel_defer_briefly();
	return citadel_refuse_dentry(dentry, -EPERM, citadel_lost_label_reason);
}

static int hook_inode_setxattr(struct mnt_idmap *idmap, struct dentry *dentry, const char *name,
			       const void *value, size_t size, int flags)
{
	const struct citadel_label *label;
	struct citadel_xattr same;

	if (!is_label_xattr(name))
		return citadel_check_metadata(dentry, NULL, CITADEL_WRITE);

	/* Setting the label that it has is allowed, for the sake of cp -a and tar. */
	label = citadel_read_label(d_inode(dentry), dentry);
	if (IS_ERR(label))
		return PTR_ERR(label);
	if (size != sizeof(same))
		return refuse_relabel(dentry);
	if (!label || citadel_is_mark(label))
		return refuse_restore(dentry);
	same = citadel_label_to_xattr(label);
	return memcmp(value, &same, size) ? refuse_restore(dentry) : 0;
}

static int hook_inode_removexattr(struct mnt_idmap *idmap, struct dentry *dentry, const char *name)
{
	return is_label_xattr(name) ? refuse_relabel(dentry) :
		citadel_check_metadata(dentry, NULL, CITADEL_WRITE);
}

/* Relabelling a file in an overlay relabels the file in its upper layer too. */
static void note_layer_label(struct dentry *dentry, const char *name, const void *value,
			     size_t size)
{
	const struct citadel_label *label;

	if (!is_label_xattr(name) || !citadel_task(current)->internal || !citadel_is_stacked())
		return;
	label = value ? citadel_label_from_xattr(value, size) : NULL;
	WRITE_ONCE(citadel_inode(d_inode(dentry))->label,
		   IS_ERR(label) ? CITADEL_MARK(UNREAD) : label);
}

static void hook_inode_post_setxattr(struct dentry *dentry, const char *name, const void *value,
				     size_t size, int flags)
{
	note_layer_label(dentry, name, value, size);
}

static void hook_inode_post_removexattr(struct dentry *dentry, const char *name)
{
	note_layer_label(dentry, name, NULL, 0);
}

/* `ls -l` asks for ACLs and contexts too. @absent is the error that says there are none. */
static int check_xattr_read(struct dentry *dentry, int absent)
{
	int err = hook_read_metadata(dentry);

	return err == -EACCES && citadel_seems_blank(dentry) ? absent : err;
}

static int hook_inode_listxattr(struct dentry *dentry)
{
	return check_xattr_read(dentry, -EOPNOTSUPP);
}

static int hook_inode_getxattr(struct dentry *dentry, const char *name)
{
	if (!is_label_xattr(name))
		return check_xattr_read(dentry, -ENODATA);
	/* A label is no secret. But an overlay must not believe one from the network. */
	if (citadel_is_remote(dentry->d_sb))
		return citadel_is_stacked() ? -EOPNOTSUPP : hook_read_metadata(dentry);
	return 0;
}

static int hook_inode_get_acl(struct mnt_idmap *idmap, struct dentry *dentry, const char *name)
{
	return check_xattr_read(dentry, -ENODATA);
}

static int hook_inode_remove_acl(struct mnt_idmap *idmap, struct dentry *dentry, const char *name)
{
	return citadel_check_metadata(dentry, NULL, CITADEL_WRITE);
}

static int hook_inode_set_acl(struct mnt_idmap *idmap, struct dentry *dentry, const char *name,
			      struct posix_acl *acl)
{
	return hook_inode_remove_acl(idmap, dentry, name);
}

/*
 * A merged directory has the modes of its upper half, and the mounter's capabilities open the
 * lower. If those were only lent to a user, as by citadel-isolate, that user must not get into
 * another's directory by moving it under one of their own.
 */
static bool opens_closed_directory(const struct inode *merged, const struct inode *lower)
{
	const struct cred *mounter = current_cred();

	if (mounter->user_ns != &init_user_ns || uid_eq(mounter->uid, GLOBAL_ROOT_UID) ||
	    uid_eq(lower->i_uid, mounter->uid))
		return false;
	return !uid_eq(merged->i_uid, lower->i_uid) || !gid_eq(merged->i_gid, lower->i_gid) ||
	       merged->i_mode != lower->i_mode;
}

/* The merged names are cached for all who may read the overlay's directory. */
static int hook_inode_merge(struct dentry *dir, struct dentry *layer)
{
	const struct citadel_label *below = stored_label(d_inode(layer), layer), *above;
	int err;

	if (opens_closed_directory(d_inode(dir), d_inode(layer)))
		return citadel_refuse_dentry(dir, -EACCES,
			"it is in an overlay, above a directory of another user's");
	if (IS_ERR_OR_NULL(below))
		return PTR_ERR_OR_ZERO(below);
	above = stored_label(d_inode(dir), dir);
	err = IS_ERR(above) ? PTR_ERR(above) : citadel_check_holds(below, above);
	return err != -EXDEV ? err : citadel_refuse_dentry(dir, -EACCES,
		"it is in an overlay, and less secret than a directory below it");
}

/* The kernel reads and writes a quota file's blocks for anyone, with no further check. */
static int hook_quota_on(struct dentry *dentry)
{
	const struct citadel_label *label = citadel_read_label(d_inode(dentry), dentry);

	if (IS_ERR_OR_NULL(label))
		return PTR_ERR_OR_ZERO(label);
	return citadel_refuse_dentry(dentry, -EACCES, "a labelled file cannot hold quotas");
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(inode_permission, hook_inode_permission),
	LSM_HOOK_INIT(inode_follow_link, hook_inode_follow_link),
	LSM_HOOK_INIT(inode_link, hook_inode_link),
	LSM_HOOK_INIT(inode_unlink, hook_inode_unlink),
	LSM_HOOK_INIT(inode_rmdir, hook_inode_unlink),
	LSM_HOOK_INIT(inode_rename, hook_inode_rename),
	LSM_HOOK_INIT(inode_readlink, hook_read_metadata),
	LSM_HOOK_INIT(inode_getattr, hook_inode_getattr),
	LSM_HOOK_INIT(inode_setattr, hook_inode_setattr),
	LSM_HOOK_INIT(sb_statfs, hook_sb_statfs),
	LSM_HOOK_INIT(sb_decode_handle, hook_sb_statfs),
	LSM_HOOK_INIT(quota_on, hook_quota_on),
	LSM_HOOK_INIT(path_notify, hook_path_notify),
	LSM_HOOK_INIT(inode_xattr_skipcap, hook_inode_xattr_skipcap),
	LSM_HOOK_INIT(inode_setxattr, hook_inode_setxattr),
	LSM_HOOK_INIT(inode_post_setxattr, hook_inode_post_setxattr),
	LSM_HOOK_INIT(inode_removexattr, hook_inode_removexattr),
	LSM_HOOK_INIT(inode_post_removexattr, hook_inode_post_removexattr),
	LSM_HOOK_INIT(inode_getxattr, hook_inode_getxattr),
	LSM_HOOK_INIT(inode_listxattr, hook_inode_listxattr),
	LSM_HOOK_INIT(inode_get_acl, hook_inode_get_acl),
	LSM_HOOK_INIT(inode_set_acl, hook_inode_set_acl),
	LSM_HOOK_INIT(inode_remove_acl, hook_inode_remove_acl),
	LSM_HOOK_INIT(inode_merge, hook_inode_merge),
};

void __init citadel_add_metadata_hooks(void)
{
	citadel_add_hooks(hooks);
}
