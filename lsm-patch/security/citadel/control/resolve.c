// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Finding the files that a policy names
 *
 * The kernel does this, and not whoever applies the policy, since the paths may
 * lead through directories that they are not allowed to read.
 */

#include <linux/elf.h>
#include <linux/file.h>
#include <linux/namei.h>

#include "control/resolve.h"
#include "state/digest.h"
#include "state/inode.h"
#include "state/task.h"

static int lookup_instruction(const struct citadel_pb_instruction *instruction, struct path *path)
{
	char *name __free(kfree) =
		kmemdup_nul(instruction->path.data, instruction->path.len, GFP_KERNEL);

	return name ? citadel_host_lookup(name, LOOKUP_FOLLOW, path) : -ENOMEM;
}

static const char *lookup_problem(int err)
{
	switch (err) {
	case -ENOENT:
		return "does not exist";
	case -ENOTDIR:
		return "leads through something that is not a directory";
	case -ELOOP:
		return "leads through too many symbolic links";
	case -EREMOTE:
		return "is on a file system that counts as the network, or leads through one";
	case -ENAMETOOLONG:
		return "is too long";
	default:
		return "cannot be looked up";
	}
}

/* Where a file has an ACL, the group's bits of its mode limit all that the ACL allows. */
static bool only_root_writes(const struct inode *inode)
{
	return uid_eq(inode->i_uid, GLOBAL_ROOT_UID) && !(inode->i_mode & 0022);
}

static bool is_roots_path(char *name, bool whole, int links);

/* @link is at @name, which is absolute. */
static bool is_roots_link(const struct path *link, const char *name, bool whole, int links)
{
	char *next __free(kfree) = NULL;
	const char *target;
	DEFINE_DELAYED_CALL(done);

	/* These lead where a process chooses, and can be followed only in a path walk. */
	if (link->dentry->d_sb->s_magic == PROC_SUPER_MAGIC)
		return false;
	target = vfs_get_link(link->dentry, &done);
	if (!IS_ERR(target))
		next = kasprintf(GFP_KERNEL, "%.*s%s",
				 *target == '/' ? 0 : (int)(kbasename(name) - name), name, target);
	do_delayed_call(&done);
	return next && links && is_roots_path(next, whole, links - 1);
}

/*
 * Whether only root can change each directory on the way to @name, and with @whole the
 * file itself too. If so, nobody else can change what the path leads to meanwhile.
 */
static bool is_roots_path(char *name, bool whole, int links)
{
	char *end = name;
	bool ok = true;

	while (ok && *end) {
		struct path path __free(path_put) = {};
		char after;

		/* The root comes first. */
		end = end == name ? end + 1 : strchrnul(end + 1, '/');
		after = *end;
		*end = '\0';
		ok = !citadel_host_lookup(name, 0, &path);
		if (ok && d_is_symlink(path.dentry))
			ok = is_roots_link(&path, name, whole || after, links);
		else if (ok && (whole || after))
			ok = only_root_writes(d_inode(path.dentry));
		*end = after;
	}
	return ok;
}

static bool may_refresh(const struct citadel_pb_instruction *instruction)
{
	char *name __free(kfree) =
		kmemdup_nul(instruction->path.data, instruction->path.len, GFP_KERNEL);

	guard(citadel_internal)();
	return name && is_roots_path(name, instruction->file_kind == CITADEL_NAMED_FILE_PROGRAM,
				     CITADEL_MAX_REFRESH_LINKS);
}

static const char *hash_program(const struct path *path, u8 *digest)
{
	char magic[SELFMAG];
	loff_t pos = 0;

	if (!d_is_reg(path->dentry))
		return "is not a regular file";

	struct file *file __free(fput) = dentry_open(path, O_RDONLY | O_LARGEFILE, current_cred());

	if (IS_ERR(file))
		return "cannot be opened";
	if (kernel_read(file, magic, sizeof(magic), &pos) != sizeof(magic) ||
	    memcmp(magic, ELFMAG, sizeof(magic)))
		return "is not an ELF program (a script counts as its interpreter)";
	return citadel_hash_file(file, NULL, digest) ? "cannot be read" : NULL;
}

static const char *problem_with(const struct path *path, enum citadel_named_file_kind kind,
				struct citadel_resolution *room)
{
	if (!citadel_identify(d_inode(path->dentry), &room->handle))
		return "is on a file system that counts as the network, or that a user mounted";

	switch (kind) {
	case CITADEL_NAMED_FILE_PROGRAM:
		return hash_program(path, room->digest);
	case CITADEL_NAMED_FILE_DIRECTORY:
		return d_is_dir(path->dentry) ? NULL : "is not a directory";
	default:
		return citadel_can_keep_label(path->dentry) ? NULL :
			"cannot keep a label: it is a device, or its file system has no xattrs";
	}
}

/* Runs an INSTRUCTION_KIND_RESOLVE. */
void citadel_resolve(const struct citadel_pb_instruction *instruction,
		     struct citadel_pb_resolved *resolved, struct citadel_resolution *room)
{
	bool may_follow = !instruction->refresh || may_refresh(instruction);
	struct path path __free(path_put) = {};
	int err = lookup_instruction(instruction, &path);
	const char *problem;

	guard(citadel_internal)();
	if (err)
		problem = lookup_problem(err);
	else if (!may_follow)
		problem = "can be changed by a user other than root";
	else
		problem = problem_with(&path, instruction->file_kind, room);
	*resolved = (struct citadel_pb_resolved){
		.present = true,
		.problem = citadel_text(problem),
	};
	if (problem)
		return;

	resolved->file.present = true;
	resolved->file.inode = d_inode(path.dentry)->i_ino;
	resolved->file.handle = (struct citadel_bytes){ (u8 *)&room->handle, sizeof(room->handle) };
	if (instruction->file_kind == CITADEL_NAMED_FILE_PROGRAM)
		resolved->digest = (struct citadel_bytes){ room->digest, sizeof(room->digest) };
}

/* Looks up an instruction's path. Fails with -ESTALE if it now leads to another file. */
int citadel_find_again(const struct citadel_pb_instruction *instruction, struct path *path)
{
	struct citadel_handle handle;
	struct inode *inode;
	int err = lookup_instruction(instruction, path);

	if (err)
		return err;
	inode = d_inode(path->dentry);
	if (inode->i_ino == instruction->file.inode && citadel_identify(inode, &handle) &&
	    instruction->file.handle.len == sizeof(handle) &&
	    !memcmp(instruction->file.handle.data, &handle, sizeof(handle)))
		return 0;
	path_put(path);
	return -ESTALE;
}
