// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Recognising the files that the policy names
 *
 * The monitor sends the named files of each policy, and they replace the last set as
 * a whole. A file is known by its identity and not by its path, so no rename or
 * mount can pass another off as it. Sockets are the exception, because a server
 * makes its socket anew each time it starts.
 */

#define pr_fmt(fmt) "citadel: " fmt

#include <linux/exportfs.h>
#include <linux/fs_struct.h>
#include <linux/hash.h>
#include <linux/init_task.h>
#include <linux/magic.h>
#include <linux/namei.h>
#include <linux/slab.h>
#include <linux/unaligned.h>

#include "state/digest.h"
#include "state/inode.h"
#include "state/named_file.h"
#include "state/task.h"

#define HANDLE_VERSION	1

struct named_file {
	u64 id;
	u64 ino;
	enum citadel_named_file_kind kind;
	/* The next in this bucket, counted from 1. */
	u32 next;
	struct citadel_handle handle;
	u8 digest[SHA256_DIGEST_SIZE];
	/* The serial of an inode that had this digest, and is unwritten since. */
	u64 verified;
};

struct named_socket {
	u64 id;
	/* The serial of the inode that was last found at the path. */
	u64 serial;
	char path[CITADEL_MAX_SOCKET_PATH];
};

struct named_set {
	struct named_file *files;
	u32 file_count;
	/* Bit n is set if there is a named file of kind n. */
	u32 kinds;
	u32 *buckets;
	unsigned int bits;
	struct named_socket *sockets;
	u32 socket_count;
	/* 0 for none. Unlike the epoch, it also changes when the monitor restarts. */
	unsigned long version;
	struct rcu_head rcu;
};

static struct named_set none;
static struct named_set __rcu *in_force __read_mostly = RCU_INITIALIZER(&none);
static struct named_set staged;

/* Returns false if the file system's word for which file it is cannot be taken. */
bool citadel_identify(struct inode *inode, struct citadel_handle *handle)
{
	const struct super_block *sb = inode->i_sb;
	int len = ARRAY_SIZE(handle->subvolume);

	if (sb->s_user_ns != &init_user_ns || citadel_is_remote(sb))
		return false;

	*handle = (struct citadel_handle){
		.version = HANDLE_VERSION,
		.generation = cpu_to_le32(inode->i_generation),
		.file_system = sb->s_uuid,
	};
	if (uuid_is_null(&sb->s_uuid)) {
		put_unaligned_le32(sb->s_magic, handle->file_system.b);
		put_unaligned_le32(sb->s_dev, handle->file_system.b + 4);
	}
	return sb->s_magic != BTRFS_SUPER_MAGIC ||
	       sb->s_export_op->encode_fh(inode, handle->subvolume, &len, NULL) != FILEID_INVALID;
}

/* The caller holds the RCU read lock. */
static struct named_file *find(struct inode *inode, enum citadel_named_file_kind kind)
{
	const struct named_set *set = rcu_dereference(in_force);
	struct citadel_handle handle;
	struct named_file *named;

	if (!(set->kinds & BIT(kind)))
		return NULL;
	for (u32 i = set->buckets[hash_64(inode->i_ino, set->bits)]; i; i = named->next) {
		named = &set->files[i - 1];
		if (named->ino == inode->i_ino && named->kind == kind &&
		    citadel_identify(inode, &handle) &&
		    !memcmp(&named->handle, &handle, sizeof(handle)))
			return named;
	}
	return NULL;
}

/* Fills in the named trees that @dentry is in, on its own file system. */
void citadel_find_trees(const struct dentry *dentry, struct citadel_destination *dest)
{
	unsigned int seq;

	guard(rcu)();
	if (!(rcu_dereference(in_force)->kinds & BIT(CITADEL_NAMED_FILE_DIRECTORY)))
		return;
	do {
		const struct dentry *at = dentry, *below = NULL;
		int count = 0;

		seq = read_seqbegin(&rename_lock);
		memset(dest->named_files, 0, sizeof(dest->named_files));
		for (; at != below && count < CITADEL_MAX_MATCHES;
		     below = at, at = READ_ONCE(at->d_parent)) {
			struct inode *inode = d_inode_rcu(at);
			const struct named_file *named;

			named = inode ? find(inode, CITADEL_NAMED_FILE_DIRECTORY) : NULL;
			if (named)
				dest->named_files[count++] = cpu_to_le64(named->id);
		}
	} while (read_seqretry(&rename_lock, seq));
}

bool citadel_is_pinned(struct inode *inode)
{
	guard(rcu)();
	return find(inode, CITADEL_NAMED_FILE_PATH);
}

/* Sets @id to the program that @file is, or 0. Nobody can write to it meanwhile. */
int citadel_find_program(struct file *file, u64 *id)
{
	struct inode *inode = file_inode(file);
	u8 digest[SHA256_DIGEST_SIZE];
	struct named_file *named;
	int err;

	*id = 0;
	scoped_guard(rcu) {
		named = find(inode, CITADEL_NAMED_FILE_PROGRAM);
		if (!named)
			return 0;
		if (READ_ONCE(named->verified) == citadel_inode_serial(inode)) {
			*id = named->id;
			return 0;
		}
	}

	err = citadel_hash_file(file, NULL, digest);
	if (err)
		return err;

	guard(rcu)();
	named = find(inode, CITADEL_NAMED_FILE_PROGRAM);
	if (!named || memcmp(named->digest, digest, sizeof(digest)))
		return 0;
	*id = named->id;
	/* An overlay's layers can be written without its inode knowing. */
	if (inode->i_sb->s_magic != OVERLAYFS_SUPER_MAGIC)
		WRITE_ONCE(named->verified, citadel_inode_serial(inode));
	return 0;
}

bool citadel_is_program(struct inode *inode, const u8 digest[SHA256_DIGEST_SIZE])
{
	const struct named_file *named;

	guard(rcu)();
	named = find(inode, CITADEL_NAMED_FILE_PROGRAM);
	return named && !memcmp(named->digest, digest, SHA256_DIGEST_SIZE);
}

/* @inode is about to be written. */
void citadel_forget_program(struct inode *inode)
{
	struct named_file *named;

	guard(rcu)();
	named = find(inode, CITADEL_NAMED_FILE_PROGRAM);
	if (named)
		WRITE_ONCE(named->verified, 0);
}

/* What citadel_refresh_sockets() has found is forgotten when this changes. */
unsigned long citadel_named_files_version(void)
{
	guard(rcu)();
	return rcu_dereference(in_force)->version;
}

/* Looks up @name from the host's root, whatever the caller's own is. */
int citadel_host_lookup(const char *name, unsigned int flags, struct path *path)
{
	struct path root __free(path_put) = {};

	get_fs_root(init_task.fs, &root);
	guard(citadel_internal)();
	return vfs_path_lookup(root.dentry, root.mnt, name, flags | LOOKUP_NO_MAGICLINKS, path);
}

/* Copies the first named socket from *@index on whose last component is @name. */
static bool next_socket(const char *name, u32 *index, struct named_socket *copy)
{
	const struct named_set *set;

	guard(rcu)();
	for (set = rcu_dereference(in_force); *index < set->socket_count; ++*index) {
		if (!strcmp(kbasename(set->sockets[*index].path), name)) {
			*copy = set->sockets[*index];
			return true;
		}
	}
	return false;
}

/* Looks up what is now at each path that ends in @name. Returns whether it could. May sleep. */
bool citadel_refresh_sockets(const char *name)
{
	struct named_socket copy;
	bool complete = true;

	for (u32 i = 0; next_socket(name, &i, &copy); i++) {
		const struct named_set *set;
		struct path path;
		int err = citadel_host_lookup(copy.path, LOOKUP_FOLLOW, &path);
		u64 serial = 0;

		if (!err) {
			serial = citadel_inode_serial(d_inode(path.dentry));
			path_put(&path);
		}
		/* That this caller cannot get there says nothing about others. */
		if (err && err != -ENOENT) {
			complete = false;
			continue;
		}
		if (serial == copy.serial)
			continue;

		guard(rcu)();
		set = rcu_dereference(in_force);
		if (i < set->socket_count && set->sockets[i].id == copy.id)
			WRITE_ONCE(set->sockets[i].serial, serial);
	}
	return complete;
}

/* Fills in the named sockets that @inode was, when they were last refreshed. */
void citadel_find_sockets(struct inode *inode, struct citadel_destination *dest)
{
	u64 serial = citadel_inode_serial(inode);
	const struct named_set *set;
	int count = 0;

	guard(rcu)();
	set = rcu_dereference(in_force);
	for (u32 i = 0; i < set->socket_count && count < CITADEL_MAX_MATCHES; i++)
		if (READ_ONCE(set->sockets[i].serial) == serial)
			dest->named_files[count++] = cpu_to_le64(set->sockets[i].id);
}

/* Returns @array with room for one more, or NULL. It doubles at each power of two. */
static void *grow(void *array, u32 count, size_t size)
{
	if (count && !is_power_of_2(count))
		return array;
	return kvrealloc(array, array_size(max(2 * count, 1U), size), GFP_KERNEL);
}

static int stage_socket(const struct citadel_pb_named_file *pb)
{
	struct named_socket *sockets;

	/* A socket that is left out matches no row, which is safe. */
	if (staged.socket_count == CITADEL_MAX_NAMED_SOCKETS ||
	    pb->path.len >= CITADEL_MAX_SOCKET_PATH) {
		pr_warn_ratelimited("the policy names too many sockets, or too long a one\n");
		return 0;
	}
	sockets = grow(staged.sockets, staged.socket_count, sizeof(*sockets));
	if (!sockets)
		return -ENOMEM;
	staged.sockets = sockets;
	sockets[staged.socket_count] = (struct named_socket){ .id = pb->id };
	memcpy(sockets[staged.socket_count++].path, pb->path.data, pb->path.len);
	return 0;
}

int citadel_named_files_stage(const struct citadel_pb_named_file *pb)
{
	struct named_file *files, *named;

	if (!pb->id || !pb->kind || pb->kind > CITADEL_NAMED_FILE_PATH)
		return -EBADMSG;
	if (pb->kind == CITADEL_NAMED_FILE_SOCKET)
		return stage_socket(pb);
	if (pb->file.handle.len != sizeof(named->handle) ||
	    pb->digest.len > sizeof(named->digest) || staged.file_count == CITADEL_MAX_NAMED_FILES)
		return -EBADMSG;

	files = grow(staged.files, staged.file_count, sizeof(*files));
	if (!files)
		return -ENOMEM;
	staged.files = files;
	staged.kinds |= BIT(pb->kind);
	named = &files[staged.file_count++];
	*named = (struct named_file){ .id = pb->id, .ino = pb->file.inode, .kind = pb->kind };
	memcpy(&named->handle, pb->file.handle.data, sizeof(named->handle));
	memcpy(named->digest, pb->digest.data, pb->digest.len);
	return 0;
}

static void free_arrays(struct named_set *set)
{
	kvfree(set->files);
	kvfree(set->buckets);
	kvfree(set->sockets);
}

static void free_set(struct rcu_head *rcu)
{
	struct named_set *set = container_of(rcu, struct named_set, rcu);

	free_arrays(set);
	kfree(set);
}

void citadel_named_files_abandon(void)
{
	free_arrays(&staged);
	staged = none;
}

int citadel_named_files_commit(void)
{
	struct named_set *set;

	staged.bits = order_base_2(staged.file_count) + 2;
	staged.buckets = kvcalloc(1U << staged.bits, sizeof(*staged.buckets), GFP_KERNEL);
	if (!staged.buckets)
		return -ENOMEM;
	for (u32 i = 0; i < staged.file_count; i++) {
		u32 *bucket = &staged.buckets[hash_64(staged.files[i].ino, staged.bits)];

		staged.files[i].next = *bucket;
		*bucket = i + 1;
	}

	staged.version = citadel_named_files_version() + 1;
	set = kmemdup(&staged, sizeof(staged), GFP_KERNEL);
	if (!set)
		return -ENOMEM;
	staged = none;
	set = rcu_replace_pointer(in_force, set, true);
	if (set != &none)
		call_rcu(&set->rcu, free_set);
	return 0;
}
