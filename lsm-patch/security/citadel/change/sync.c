// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Getting labels onto the disk before the data that they protect
 *
 * A journal keeps names, sizes and new blocks in order with the label. It does
 * not keep back what is written over a file's old blocks. A flush for each file
 * would be too slow, so a request flushes once, at its end. Until then, whoever
 * is about to write to a file first commits that file's inode, which costs next
 * to nothing if it has not changed. An inode can be evicted meanwhile, so the
 * files are not marked: only the requests are counted.
 */

#include <linux/exportfs.h>

#include "change/file.h"
#include "decide/defer.h"
#include "state/inode.h"

/* Batches that are not yet flushed, indexed as their @gave is. */
static atomic_t unflushed[2];

static int sync_one(struct inode *inode)
{
	struct super_block *sb = inode->i_sb;
	int err = sync_inode_metadata(inode, 1);

	return err || !sb->s_op->sync_fs ? err : sb->s_op->sync_fs(sb, 1);
}

static bool can_commit(const struct super_block *sb)
{
	return sb->s_export_op && sb->s_export_op->commit_metadata;
}

static int flush(const struct citadel_touched *touched)
{
	struct inode *inode = d_inode(touched->first.dentry);
	struct super_block *sb = inode->i_sb;
	int err = 0;

	guard(rwsem_read)(&sb->s_umount);
	/* For one file, as in each `citadel run`, other people's data can wait. */
	if (!sb_rdonly(sb))
		err = touched->several ? sync_filesystem(sb) : sync_one(inode);
	/* Once ext4 has given up on its disk a sync succeeds, but this does not. */
	return err || !can_commit(sb) ? err : sb->s_export_op->commit_metadata(inode);
}

/* Empties @batch. Returns its first error so far. The caller holds no lock. */
int citadel_batch_flush(struct citadel_batch *batch)
{
	while (batch->count) {
		struct citadel_touched *touched = &batch->touched[--batch->count];
		int err = flush(touched);

		batch->err = batch->err ?: err;
		path_put(&touched->first);
	}
	/* After an error it stays counted, so that writers go on committing. */
	for (int i = 0; i < ARRAY_SIZE(unflushed) && !batch->err; i++) {
		if (batch->gave[i])
			atomic_dec_return(&unflushed[i]);
		batch->gave[i] = false;
	}
	return batch->err;
}

static bool has_disk(const struct super_block *sb)
{
	return sb->s_bdev || sb->s_op->sync_fs;
}

static void touch(struct citadel_batch *batch, const struct path *path)
{
	for (int i = batch->count - 1; i >= 0; i--) {
		if (batch->touched[i].first.dentry->d_sb == path->dentry->d_sb) {
			batch->touched[i].several = true;
			return;
		}
	}
	if (batch->count == ARRAY_SIZE(batch->touched))
		citadel_batch_flush(batch);
	path_get(path);
	batch->touched[batch->count++] = (struct citadel_touched){ *path };
}

/*
 * @path is about to get @label or, unless @changing, has it already: perhaps from a
 * request that is still under way. The caller holds no lock.
 */
void citadel_batch_add(struct citadel_batch *batch, const struct path *path,
		       const struct citadel_label *label, bool changing)
{
	if (!has_disk(path->dentry->d_sb) || (!changing && !atomic_read(&unflushed[!!label])))
		return;
	touch(batch, path);
	if (changing && !batch->gave[!!label]) {
		batch->gave[!!label] = true;
		atomic_inc_return(&unflushed[!!label]);
	}
}

/*
 * The caller has write access to the mount, and may hold the inode's lock. Returns
 * -EAGAIN if the file system is being remounted.
 */
int citadel_commit_inode(struct inode *inode)
{
	struct super_block *sb = inode->i_sb;
	int err;

	/* An overlay writes to a file in its upper layer, which comes here too. */
	if (!S_ISREG(inode->i_mode) || !has_disk(sb) || sb->s_stack_depth)
		return 0;
	if (can_commit(sb))
		return sb->s_export_op->commit_metadata(inode);
	if (!down_read_trylock(&sb->s_umount))
		return -EAGAIN;
	err = sync_one(inode);
	up_read(&sb->s_umount);
	return err;
}

/**
 * citadel_before_writing() - See that a file's label is on the disk before its data
 * @inode: a file that the task has been allowed to open for writing, or to truncate
 *
 * Context: May wait for the disk, but not for the monitor or another task.
 * Return: 0, an error from the disk, or -ERESTARTNOINTR if the label is changing.
 */
int citadel_before_writing(struct inode *inode)
{
	const struct citadel_label *label = citadel_inode_label(inode);
	int err = -EAGAIN;

	/* Pairs with citadel_batch_add(), which comes before the label changes. */
	smp_rmb();
	if (label != CITADEL_MARK(CHANGING)) {
		if (likely(!atomic_read(&unflushed[!!label])) || citadel_is_mark(label))
			return 0;
		err = citadel_commit_inode(inode);
	}
	return err == -EAGAIN ? citadel_defer_briefly() : err;
}
