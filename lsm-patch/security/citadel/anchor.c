// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Recognising the files that the policy names
 *
 * The monitor sends the anchors of each policy, and they replace the last set as
 * a whole. A file is known by its identity and not by its path, so no rename or
 * mount can pass another off as it. Sockets are the exception, because a server
 * makes its socket anew each time it starts.
 */

#define pr_fmt(fmt) "citadel: " fmt

#include <linux/exportfs.h>
#include <linux/hash.h>
#include <linux/magic.h>
#include <linux/namei.h>
#include <linux/slab.h>
#include <linux/unaligned.h>

#include "anchor.h"
#include "digest.h"
#include "inode.h"
#include "resolve.h"

#define HANDLE_VERSION	1

struct anchor {
	u64 id;
	u64 ino;
	enum citadel_anchor_kind kind;
	/* The next in this bucket, counted from 1. */
	u32 next;
	struct citadel_handle handle;
	u8 digest[SHA256_DIGEST_SIZE];
	/* The serial of an inode that had this digest, and is unwritten since. */
	u64 verified;
};

struct socket_anchor {
	u64 id;
	/* The serial of the inode that was last found at the path. */
	u64 serial;
	char path[CITADEL_MAX_SOCKET_PATH];
};

struct anchors {
	struct anchor *files;
	u32 file_count;
	/* Bit n is set if there is an anchor of kind n. */
	u32 kinds;
	u32 *buckets;
	unsigned int bits;
	struct socket_anchor *sockets;
	u32 socket_count;
	/* Counts from 1. Unlike the era, it also changes when the monitor restarts. */
	unsigned long version;
	struct rcu_head rcu;
};

static struct anchors none;
static struct anchors __rcu *in_force __read_mostly = RCU_INITIALIZER(&none);
static struct anchors staged;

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
static struct anchor *find(struct inode *inode, enum citadel_anchor_kind kind)
{
	const struct anchors *anchors = rcu_dereference(in_force);
	struct citadel_handle handle;
	struct anchor *anchor;

	if (!(anchors->kinds & BIT(kind)))
		return NULL;
	for (u32 i = anchors->buckets[hash_64(inode->i_ino, anchors->bits)]; i; i = anchor->next) {
		anchor = &anchors->files[i - 1];
		if (anchor->ino == inode->i_ino && anchor->kind == kind &&
		    citadel_identify(inode, &handle) &&
		    !memcmp(&anchor->handle, &handle, sizeof(handle)))
			return anchor;
	}
	return NULL;
}

/* Fills in the named trees that @dentry is in, on its own file system. */
void citadel_find_trees(const struct dentry *dentry, struct citadel_place *place)
{
	unsigned int seq;

	guard(rcu)();
	if (!(rcu_dereference(in_force)->kinds & BIT(CITADEL_ANCHOR_DIRECTORY)))
		return;
	do {
		const struct dentry *at = dentry, *below = NULL;
		int count = 0;

		seq = read_seqbegin(&rename_lock);
		memset(place->anchors, 0, sizeof(place->anchors));
		for (; at != below && count < CITADEL_MAX_PLACE_ANCHORS;
		     below = at, at = READ_ONCE(at->d_parent)) {
			struct inode *inode = d_inode_rcu(at);
			const struct anchor *anchor;

			anchor = inode ? find(inode, CITADEL_ANCHOR_DIRECTORY) : NULL;
			if (anchor)
				place->anchors[count++] = cpu_to_le64(anchor->id);
		}
	} while (read_seqretry(&rename_lock, seq));
}

bool citadel_is_pinned(struct inode *inode)
{
	guard(rcu)();
	return find(inode, CITADEL_ANCHOR_PATH);
}

/* Sets @id to the program that @file is, or 0. Nobody can write to it meanwhile. */
int citadel_find_program(struct file *file, u64 *id)
{
	struct inode *inode = file_inode(file);
	u8 digest[SHA256_DIGEST_SIZE];
	struct anchor *anchor;
	int err;

	*id = 0;
	scoped_guard(rcu) {
		anchor = find(inode, CITADEL_ANCHOR_PROGRAM);
		if (!anchor)
			return 0;
		if (READ_ONCE(anchor->verified) == citadel_inode_serial(inode)) {
			*id = anchor->id;
			return 0;
		}
	}

	err = citadel_hash_file(file, NULL, digest);
	if (err)
		return err;

	guard(rcu)();
	anchor = find(inode, CITADEL_ANCHOR_PROGRAM);
	if (!anchor || memcmp(anchor->digest, digest, sizeof(digest)))
		return 0;
	*id = anchor->id;
	/* An overlay's layers can be written without its inode knowing. */
	if (inode->i_sb->s_magic != OVERLAYFS_SUPER_MAGIC)
		WRITE_ONCE(anchor->verified, citadel_inode_serial(inode));
	return 0;
}

bool citadel_is_program(struct inode *inode, const u8 digest[SHA256_DIGEST_SIZE])
{
	const struct anchor *anchor;

	guard(rcu)();
	anchor = find(inode, CITADEL_ANCHOR_PROGRAM);
	return anchor && !memcmp(anchor->digest, digest, SHA256_DIGEST_SIZE);
}

/* @inode is about to be written. */
void citadel_forget_program(struct inode *inode)
{
	struct anchor *anchor;

	guard(rcu)();
	anchor = find(inode, CITADEL_ANCHOR_PROGRAM);
	if (anchor)
		WRITE_ONCE(anchor->verified, 0);
}

/* What citadel_refresh_sockets() has found is forgotten when this changes. */
unsigned long citadel_anchors_version(void)
{
	guard(rcu)();
	return rcu_dereference(in_force)->version;
}

/* Copies the first socket anchor from *@index on whose last component is @name. */
static bool next_socket(const char *name, u32 *index, struct socket_anchor *copy)
{
	const struct anchors *anchors;

	guard(rcu)();
	for (anchors = rcu_dereference(in_force); *index < anchors->socket_count; ++*index) {
		if (!strcmp(kbasename(anchors->sockets[*index].path), name)) {
			*copy = anchors->sockets[*index];
			return true;
		}
	}
	return false;
}

/* Looks up what is now at each path that ends in @name. May sleep. */
void citadel_refresh_sockets(const char *name)
{
	struct socket_anchor copy;

	for (u32 i = 0; next_socket(name, &i, &copy); i++) {
		const struct anchors *anchors;
		struct path path;
		int err = citadel_host_lookup(copy.path, &path);
		u64 serial = 0;

		if (!err) {
			serial = citadel_inode_serial(d_inode(path.dentry));
			path_put(&path);
		}
		/* That this caller cannot get there says nothing about others. */
		if ((err && err != -ENOENT) || serial == copy.serial)
			continue;

		guard(rcu)();
		anchors = rcu_dereference(in_force);
		if (i < anchors->socket_count && anchors->sockets[i].id == copy.id)
			WRITE_ONCE(anchors->sockets[i].serial, serial);
	}
}

/* Fills in the named sockets that @inode was, when they were last refreshed. */
void citadel_find_sockets(struct inode *inode, struct citadel_place *place)
{
	u64 serial = citadel_inode_serial(inode);
	const struct anchors *anchors;
	int count = 0;

	guard(rcu)();
	anchors = rcu_dereference(in_force);
	for (u32 i = 0; i < anchors->socket_count && count < CITADEL_MAX_PLACE_ANCHORS; i++)
		if (READ_ONCE(anchors->sockets[i].serial) == serial)
			place->anchors[count++] = cpu_to_le64(anchors->sockets[i].id);
}

/* Returns @array with room for one more, or NULL. It doubles at each power of two. */
static void *grow(void *array, u32 count, size_t size)
{
	if (count && !is_power_of_2(count))
		return array;
	return kvrealloc(array, array_size(max(2 * count, 1U), size), GFP_KERNEL);
}

static int stage_socket(const struct citadel_pb_anchor *pb)
{
	struct socket_anchor *sockets;

	/* A socket that is left out matches no row, which is safe. */
	if (staged.socket_count == CITADEL_MAX_SOCKET_ANCHORS ||
	    pb->path.len >= CITADEL_MAX_SOCKET_PATH) {
		pr_warn_ratelimited("the policy names too many sockets, or too long a one\n");
		return 0;
	}
	sockets = grow(staged.sockets, staged.socket_count, sizeof(*sockets));
	if (!sockets)
		return -ENOMEM;
	staged.sockets = sockets;
	sockets[staged.socket_count] = (struct socket_anchor){ .id = pb->id };
	memcpy(sockets[staged.socket_count++].path, pb->path.data, pb->path.len);
	return 0;
}

int citadel_anchors_stage(const struct citadel_pb_anchor *pb)
{
	struct anchor *files, *anchor;

	if (!pb->id || !pb->kind || pb->kind > CITADEL_ANCHOR_PATH)
		return -EBADMSG;
	if (pb->kind == CITADEL_ANCHOR_SOCKET)
		return stage_socket(pb);
	if (pb->file.handle.len != sizeof(anchor->handle) ||
	    pb->digest.len > sizeof(anchor->digest) || staged.file_count == CITADEL_MAX_ANCHORS)
		return -EBADMSG;

	files = grow(staged.files, staged.file_count, sizeof(*files));
	if (!files)
		return -ENOMEM;
	staged.files = files;
	staged.kinds |= BIT(pb->kind);
	anchor = &files[staged.file_count++];
	*anchor = (struct anchor){ .id = pb->id, .ino = pb->file.inode, .kind = pb->kind };
	memcpy(&anchor->handle, pb->file.handle.data, sizeof(anchor->handle));
	memcpy(anchor->digest, pb->digest.data, pb->digest.len);
	return 0;
}

static void free_arrays(struct anchors *anchors)
{
	kvfree(anchors->files);
	kvfree(anchors->buckets);
	kvfree(anchors->sockets);
}

static void free_anchors(struct rcu_head *rcu)
{
	struct anchors *anchors = container_of(rcu, struct anchors, rcu);

	free_arrays(anchors);
	kfree(anchors);
}

void citadel_anchors_abandon(void)
{
	free_arrays(&staged);
	staged = none;
}

int citadel_anchors_commit(void)
{
	struct anchors *anchors;

	staged.bits = order_base_2(staged.file_count) + 2;
	staged.buckets = kvcalloc(1U << staged.bits, sizeof(*staged.buckets), GFP_KERNEL);
	if (!staged.buckets)
		return -ENOMEM;
	for (u32 i = 0; i < staged.file_count; i++) {
		u32 *bucket = &staged.buckets[hash_64(staged.files[i].ino, staged.bits)];

		staged.files[i].next = *bucket;
		*bucket = i + 1;
	}

	staged.version = citadel_anchors_version() + 1;
	anchors = kmemdup(&staged, sizeof(staged), GFP_KERNEL);
	if (!anchors)
		return -ENOMEM;
	staged = none;
	anchors = rcu_replace_pointer(in_force, anchors, true);
	if (anchors != &none)
		call_rcu(&anchors->rcu, free_anchors);
	return 0;
}
